import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import * as fc from 'fast-check';
import { Client } from 'pg';
import { poolConfig } from '../../src';
import { createPoolConfig } from '../../src/dialects/pool-config';
import { OPPORTUNISTIC_TLS } from '../../src/dialects/postgresql/pool';
import { readUrl } from '../../src/dialects/url';

const directory = mkdtempSync(join(tmpdir(), 'orderonce-url-'));
mkdirSync(join(directory, 'prisma'));
for (const name of ['ca', 'cert', 'key', 'prisma/p12']) writeFileSync(join(directory, name), name);
afterAll(() => rmSync(directory, { recursive: true }));

const readConfig = (url: string): any =>
  createPoolConfig(readUrl(url, [directory, join(directory, 'prisma')]), {});
const PG = 'postgresql://app:secret@db.example/shop';
const MYSQL = 'mysql://app:secret@db.example/shop';

function getTlsLevel(ssl: any): string {
  if (ssl === OPPORTUNISTIC_TLS) return 'opportunistic';
  if (!ssl) return 'off';
  if (ssl.rejectUnauthorized === false) return 'encrypt';
  return ssl.checkServerIdentity ? 'verify-ca' : 'verify-full';
}

describe.each(['postgresql', 'postgres', 'mysql', 'mariadb'])('a %s:// URL', (scheme) => {
  const url = `${scheme}://app:secret@db.example:7000/shop`;
  const parts = { user: 'app', password: 'secret', host: 'db.example', port: 7000, database: 'shop' };

  test.each([url, `"${url}"`, `'${url}'`, ` ${url}\r\n`, `\uFEFF" ${url} "`, `${url}?`])(
    'is parsed the same with quotes, whitespace or a BOM: %j',
    (variant) => expect(poolConfig(variant)).toMatchObject(parts),
  );

  test('keeps any percent-encoded user, password and database', () => {
    const text = fc.string({
      unit: fc.oneof(fc.constantFrom(...'%@:/?#+ "'), fc.string({ unit: 'binary' })),
    });
    const part = text.map((value) => `x${value}`);
    const property = fc.property(part, part, part, (user, password, database) => {
      const [u, p, d] = [user, password, database].map(encodeURIComponent);
      expect(poolConfig(`${scheme}://${u}:${p}@db.example/${d}`)).toMatchObject({ user, password, database });
    });
    fc.assert(property, { seed: 1 });
  });

  test.each(['p@ss', 'p:ss', '100%', '%zz', 'a b', 'a+b', 'pä$$&=[]', "it's"])(
    'keeps the unencoded password %j',
    (password) =>
      expect(poolConfig(url.replace('secret', () => password))).toMatchObject({ ...parts, password }),
  );

  test.each(['secret#x', 'secret/x', 'secret?x', '12#secret', '12/secret', '12?secret', 'a@secret/x'])(
    'is refused where the password %j would be read as something else',
    (password) => expect(getRejectionMessage(url.replace('secret', password))).toMatch('write # as %23'),
  );

  test('can name an IPv6 address', () => {
    expect(poolConfig(`${scheme}://app@[2001:db8::1]:7000/shop`)).toMatchObject({
      host: '2001:db8::1',
      port: 7000,
    });
  });
});

/** Fails unless the URL is refused, and without its password. */
function getRejectionMessage(url: string | undefined): string {
  try {
    readConfig(url!);
  } catch (error) {
    expect(error).toMatchObject({ code: 'invalid_input' });
    expect(inspect(error)).not.toMatch('secret');
    return (error as Error).message;
  }
  throw new Error('The URL was accepted.');
}

test.each([
  [`${PG}?pgbouncer=true&connection_limit=1`, { max: 1 }],
  [`${PG}?sslmode=require&channel_binding=require`, { enableChannelBinding: true }],
  [
    `${PG}?options=endpoint%3Dep-1&application_name=a+b`,
    { options: 'endpoint=ep-1', application_name: 'a b' },
  ],
  [
    `${PG}?pool_timeout=20&max_connection_lifetime=60`,
    { connectionTimeoutMillis: 20_000, maxLifetimeSeconds: 60 },
  ],
  [`${PG}?max_idle_connection_lifetime=5&statement_cache_size=0`, { idleTimeoutMillis: 5000 }],
  [`${PG}?host=/cloudsql/project:region:name`, { host: '/cloudsql/project:region:name' }],
  [
    'postgresql://app:secret@/shop?host=/cloudsql/p:r:n',
    { host: '/cloudsql/p:r:n', user: 'app', database: 'shop' },
  ],
  ['postgresql://app@%2Fvar%2Frun%2Fpostgresql/shop', { host: '/var/run/postgresql' }],
  ['postgresql:///shop?user=app&password=a@b&port=6432', { user: 'app', password: 'a@b', port: 6432 }],
  ['postgresql://app%40server:secret@db.example/shop', { user: 'app@server' }],
  [
    `${PG}?sslcert=ca&sslidentity=p12&sslpassword=x`,
    { ssl: { ca: Buffer.from('ca'), pfx: Buffer.from('prisma/p12'), passphrase: 'x' } },
  ],
  [
    `${PG}?sslrootcert=ca&sslcert=cert&sslkey=key`,
    { ssl: { ca: Buffer.from('ca'), cert: Buffer.from('cert'), key: Buffer.from('key') } },
  ],
  [
    `${MYSQL}?connection_limit=3&pool_timeout=20&connect_timeout=5`,
    { connectionLimit: 3, acquireTimeout: 20_000, connectTimeout: 5000 },
  ],
  [`${MYSQL}?pool_timeout=0`, { acquireTimeout: 2 ** 31 - 1 }],
  [
    `${MYSQL}?connectionLimit=4&compress=false&allowPublicKeyRetrieval=true`,
    { connectionLimit: 4, compress: false, allowPublicKeyRetrieval: true },
  ],
  [`${MYSQL}?sessionVariables={"time_zone":"-05:00"}`, { sessionVariables: { time_zone: '-05:00' } }],
  [
    `${MYSQL}?multipleStatements=0&permitLocalInfile=no&allowPublicKeyRetrieval=False&password=off`,
    { multipleStatements: 0, permitLocalInfile: false, allowPublicKeyRetrieval: false, password: 'off' },
  ],
  [`${MYSQL}?ssl={"minVersion":"TLSv1.2","rejectUnauthorized":true}`, { ssl: { minVersion: 'TLSv1.2' } }],
])('%s is translated to driver settings', (url, settings) => expect(readConfig(url)).toMatchObject(settings));

test.each([
  [{ size: 0 }, 'size (0)'],
  [{ silenceMs: 1.5 }, 'silenceMs (1.5)'],
])('the option %j is rejected with its name and value', (options, expected) =>
  expect(() => poolConfig(PG, options)).toThrow(expected),
);

test('size overrides connection_limit', () => {
  expect(poolConfig(`${PG}?connection_limit=1`, { size: 3 }).max).toBe(3);
  expect(poolConfig(`${MYSQL}?connection_limit=1`, { size: 3 }).connectionLimit).toBe(3);
});

test.each([
  [PG, 'opportunistic'],
  [`${PG}?sslmode=disable&sslrootcert=missing`, 'off'],
  [`${PG}?sslmode=require`, 'verify-full'],
  [`${PG}?sslmode=prefer`, 'verify-full'],
  [`${PG}?sslmode=verify-full&sslrootcert=system`, 'verify-full'],
  [`${PG}?sslmode=require&sslaccept=accept_invalid_certs`, 'verify-full'],
  [`${PG}?sslmode=no-verify&channel_binding=require`, 'encrypt'],
  [`${PG}?sslmode=require&uselibpqcompat=true`, 'encrypt'],
  [`${PG}?sslmode=verify-ca&sslrootcert=ca&uselibpqcompat=true`, 'verify-ca'],
  [`${PG}?sslaccept=strict`, 'verify-full'],
  [`${PG}?sslaccept=accept_invalid_certs`, 'encrypt'],
  [`${PG}?sslidentity=p12`, 'verify-full'],
  [`${PG}?channel_binding=require`, 'verify-full'],
  [`${PG}?ssl=true`, 'verify-full'],
  [`${MYSQL}?ssl-mode=DISABLED`, 'off'],
  [`${MYSQL}?sslaccept=strict`, 'verify-full'],
  [`${MYSQL}?sslaccept=accept_invalid_certs`, 'encrypt'],
  [`${MYSQL}?sslcert=ca`, 'verify-full'],
  [`${MYSQL}?sslcert=ca&sslaccept=accept_invalid_certs`, 'encrypt'],
  [`${MYSQL}?sslidentity=p12`, 'verify-full'],
  [`${MYSQL}?ssl-mode=REQUIRED`, 'encrypt'],
  [`${MYSQL}?ssl-mode=REQUIRED&ssl-ca=ca`, 'verify-ca'],
  [`${MYSQL}?ssl-mode=REQUIRED&ssl=true`, 'verify-full'],
  [`${MYSQL}?sslMode=VERIFY_IDENTITY`, 'verify-full'],
  [`${MYSQL}?ssl={"rejectUnauthorized":true}`, 'verify-full'],
])('%s has the TLS level %s', (url, level) => expect(getTlsLevel(readConfig(url).ssl)).toBe(level));

test('no combination of TLS parameters is checked less strictly than pg checks it', () => {
  const levels = ['off', 'opportunistic', 'encrypt', 'verify-ca', 'verify-full'];
  const modes = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full', 'no-verify'];
  const choices = [
    modes.map((mode) => `sslmode=${mode}`),
    ['ssl=true', 'ssl=no-verify', 'ssl=0'],
    ['sslaccept=strict', 'sslaccept=accept_invalid_certs'],
    [`sslrootcert=${directory}/ca`, `sslcert=${directory}/ca`],
    ['uselibpqcompat=true'],
    ['sslnegotiation=direct', 'channel_binding=require'],
  ];
  const urls = choices.reduce(
    (prefixes, parameters) =>
      prefixes.flatMap((prefix) => [prefix, ...parameters.map((parameter) => `${prefix}&${parameter}`)]),
    [`${PG}?schema=public`],
  );
  const warning = jest.spyOn(process, 'emitWarning').mockImplementation();
  const compared = urls.flatMap((url) => {
    try {
      return [
        { url, actualLevel: getTlsLevel(readConfig(url).ssl), pgLevel: getTlsLevel(new Client(url).ssl) },
      ];
    } catch {
      return [];
    }
  });
  warning.mockRestore();

  expect(compared.length).toBeGreaterThan(1000);
  expect(
    compared.filter(({ actualLevel, pgLevel }) => levels.indexOf(actualLevel) < levels.indexOf(pgLevel)),
  ).toEqual([]);
});

test.each([
  [undefined, 'DATABASE_URL'],
  ['""', 'DATABASE_URL'],
  ['prisma://accelerate.example/?api_key=secret', 'prisma://'],
  ['prisma+postgres://localhost:51213/?api_key=secret', 'prisma+postgres://'],
  ['sqlserver://db.example;password=secret', 'PrismaMssql'],
  [`psql '${PG}'`, 'must start with'],
  [`jdbc:${MYSQL}`, 'must start with'],
  ['postgresql://app:secret@one,two/shop', 'several hosts'],
  ['postgresql://app:secret@one:5432,two:5432/shop', 'one host'],
  [`${PG}?schema=public?sslmode=require`, 'second ?'],
  [`${PG}?schema=public&amp;sslmode=require`, 'amp;sslmode'],
  [`${PG}?sslMode=require`, 'sslMode'],
  [`${PG}?sslmode=secret`, 'sslmode'],
  [`${PG}?gssencmode=require`, 'gssencmode'],
  [`${PG}?require_auth=scram-sha-256`, 'require_auth'],
  [`${PG}?sslcrl=secret`, 'sslcrl'],
  [`${PG}?sslmode=disable&sslaccept=strict`, 'off with sslmode and asks for it with sslaccept'],
  [`${PG}?sslmode=disable&channel_binding=require`, 'channel_binding'],
  [`${PG}?sslrootcert=secret`, 'sslrootcert that cannot be read'],
  [`${PG}?socket_timeout=5`, 'socket_timeout'],
  [`${PG}?query_timeout=5000`, 'query_timeout'],
  [`${PG}?connection_limit=0`, 'connection_limit'],
  [`${PG}?connect_timeout=5s`, 'connect_timeout'],
  [`${MYSQL}?useSSL=true`, 'useSSL'],
  [`${MYSQL}?tls=true`, 'tls'],
  [`${MYSQL}?sslaccept=secret`, 'sslaccept'],
  [`${MYSQL}?ssl=false&sslcert=ca`, 'sslcert'],
  [`${MYSQL}?ssl-mode=VERIFY_CA`, 'no CA file'],
  [`${MYSQL}?ssl={"rejectUnauthorized":false}`, 'accept_invalid_certs'],
  [`${MYSQL}?ssl={secret`, 'ssl that is not JSON'],
  [`${MYSQL}?socket_timeout=5`, 'socket_timeout'],
  [`${MYSQL}?max_connection_lifetime=60`, 'max_connection_lifetime'],
])('%s is refused with a message that names the cause', (url, expected) =>
  expect(getRejectionMessage(url)).toContain(expected),
);
