import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  copyFileSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import tls from 'node:tls';
import { inspect } from 'node:util';
import { startServer, type Server } from '../../scripts/server';
import { watchConnection } from '../../src/dialects/connection';
import type { Connection } from '../../src/store/executor';
import { startFaultProxy } from '../../src/testing';
import { createClient, type PrismaClient } from '../support/create-client';
import { runSql } from '../support/create-database';
import { provider, serverTest, serverUrl } from '../support/database';

const isPg = provider === 'postgresql';
const PASSWORD = 'p@ss/w#rd? 100%+ü';
let directory: string;
let server: Server;

const getPath = (name: string) => join(directory, name);

function createCertificates(): void {
  const runOpenssl = (line: string) =>
    execFileSync('openssl', line.split(' '), { cwd: directory, stdio: 'pipe' });
  const issueCertificate = (name: string, rest = '') =>
    runOpenssl(
      `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem${rest}`,
    );
  const signed = ' -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE';
  issueCertificate('ca');
  issueCertificate('other-ca');
  issueCertificate('server', `${signed} -addext subjectAltName=IP:127.0.0.1`);
  issueCertificate('client_cert', signed);
  runOpenssl(
    'pkcs12 -export -in client_cert.pem -inkey client_cert.key -out client_cert.p12 -passout pass:opens',
  );
}

/** A server of the kind under test, where `app` logs in with a password and `client_cert` with a certificate. */
async function startTlsServer(): Promise<void> {
  directory = mkdtempSync(join(tmpdir(), 'orderonce-tls-'));
  createCertificates();
  const [{ version }] = await runSql(serverUrl!, 'SELECT version() AS version');
  server = await startServer(isPg ? 'postgresql' : /MariaDB/.test(version) ? 'mariadb' : 'mysql');
  const { uid, gid } = statSync(server.dataDir);
  const [ca, cert, key] = ['ca.pem', 'server.pem', 'server.key'].map((name) => {
    const path = join(dirname(server.dataDir), name);
    copyFileSync(getPath(name), path);
    chownSync(path, uid, gid);
    chmodSync(path, 0o600);
    return path;
  });
  if (isPg) {
    await runSql(server.url, `CREATE USER app PASSWORD '${PASSWORD}'`, 'CREATE USER client_cert');
    const rules = [
      'hostssl all client_cert all cert',
      'host all app all scram-sha-256',
      'host all postgres all trust',
    ];
    writeFileSync(join(server.dataDir, 'pg_hba.conf'), [...rules, 'local all app scram-sha-256'].join('\n'));
    await server.restart([
      '--ssl=on',
      `--ssl_ca_file=${ca}`,
      `--ssl_cert_file=${cert}`,
      `--ssl_key_file=${key}`,
    ]);
  } else {
    await runSql(
      server.url,
      "DROP USER IF EXISTS ''@localhost",
      `CREATE USER app IDENTIFIED BY '${PASSWORD}'`,
      'CREATE USER client_cert REQUIRE X509',
      'GRANT SELECT ON *.* TO app, client_cert',
    );
    await server.restart([`--ssl-ca=${ca}`, `--ssl-cert=${cert}`, `--ssl-key=${key}`]);
  }
}

if (serverUrl) {
  beforeAll(startTlsServer, 180_000);
  afterAll(async () => {
    await server?.stop();
    rmSync(directory, { recursive: true, force: true });
  });
}

interface Login {
  user?: string;
  host?: string;
  port?: string;
  extra?: object;
}

/** `@name` in the query expands to that file's path. */
async function runWithClient<Result>(
  query: string,
  login: Login,
  callback: (prisma: PrismaClient) => Promise<Result>,
) {
  const { user = `app:${encodeURIComponent(PASSWORD)}`, host = '127.0.0.1', extra } = login;
  const { protocol, port: serverPort, pathname } = new URL(server.url);
  const parameters = query.replaceAll('@', `${directory}/`);
  const url = `${protocol}//${user}@${host}:${login.port ?? serverPort}${pathname}?${parameters}&connect_timeout=20`;
  const prisma = createClient(url, { size: 1, extra });
  try {
    return await callback(prisma);
  } finally {
    await prisma.$disconnect();
  }
}

/** Returns the connection's transport as the server reports it. */
async function getTransport(prisma: Pick<PrismaClient, '$queryRawUnsafe'>): Promise<string> {
  if (isPg) {
    const [{ ssl, local }] = await prisma.$queryRawUnsafe<any[]>(
      'SELECT ssl, inet_client_addr() IS NULL AS local FROM pg_stat_ssl WHERE pid = pg_backend_pid()',
    );
    return ssl ? 'tls' : local ? 'socket' : 'plain';
  }
  const [cipher] = await prisma.$queryRawUnsafe<any[]>("SHOW SESSION STATUS LIKE 'Ssl_cipher'");
  const [{ host }] = await prisma.$queryRawUnsafe<any[]>(
    'SELECT host AS host FROM information_schema.processlist WHERE id = CONNECTION_ID()',
  );
  return cipher.Value ? 'tls' : host.includes(':') ? 'plain' : 'socket';
}

/** mariadb's pool retries until `pool_timeout`, so that is short. */
const getConnectError = (query: string, login: Login = {}) =>
  runWithClient(`${query}&pool_timeout=${isPg ? 0 : 2}`, login, getTransport).catch((error) =>
    inspect(error, { depth: 6 }),
  );

const VERIFIED = isPg ? 'sslmode=require&sslrootcert=@ca.pem' : 'sslaccept=strict&sslcert=@ca.pem';
const getSocketQuery = () =>
  isPg ? `host=${dirname(server.dataDir)}` : `socket=(${dirname(server.dataDir)}/socket)`;

if (provider !== 'sqlserver') {
  serverTest.each([
    'sslcert=@ca.pem',
    'sslaccept=strict&sslcert=@ca.pem',
    'sslaccept=accept_invalid_certs',
    ...(isPg
      ? ['sslmode=no-verify', VERIFIED, `${VERIFIED}&channel_binding=require`]
      : ['ssl-mode=REQUIRED', 'ssl-mode=VERIFY_IDENTITY&ssl-ca=@ca.pem']),
  ])('?%s connects over TLS', async (query) => {
    expect(await runWithClient(query, {}, getTransport)).toBe('tls');
  });

  serverTest('a URL without a TLS parameter uses TLS, whatever the certificate', async () => {
    expect(await runWithClient('', { host: 'localhost' }, getTransport)).toBe('tls');
  });

  serverTest('sslmode=disable, or a spread ssl: false, connects in plain text', async () => {
    const query = 'allowPublicKeyRetrieval=true';
    expect(await runWithClient(`${query}&sslmode=disable`, {}, getTransport)).toBe('plain');
    expect(await runWithClient(query, { extra: { ssl: false } }, getTransport)).toBe('plain');
  });

  serverTest('the fault proxy offers no TLS: only a URL that does not require it connects', async () => {
    const proxy = await startFaultProxy(server.url);
    const login = { port: new URL(proxy.url).port };
    try {
      expect(await runWithClient('allowPublicKeyRetrieval=true', login, getTransport)).toBe('plain');
      expect(proxy.statements).not.toEqual([]);
      expect(await getConnectError('sslaccept=accept_invalid_certs', login)).toMatch(
        /not support SSL|ssl not enabled/,
      );
    } finally {
      await proxy.stop();
    }
  });

  serverTest('a connection that closes during the TLS handshake does not crash the process', async () => {
    const { connect: originalConnect } = tls;
    let closedCount = 0;
    await using relay = createServer((client) => {
      const upstream = connect(server.port, '127.0.0.1').on('error', () => {});
      upstream.pipe(client.on('error', () => {}).on('close', () => upstream.destroy()));
      client.on('data', (bytes) => {
        const isClientHello = bytes.includes('\x16\x03\x01');
        if (closedCount > 0 || !isClientHello) return void upstream.write(bytes);
        closedCount++;
        client.end();
      });
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const port = String((relay.address() as AddressInfo).port);

    // pg fails the query that opened the connection, and mariadb opens another for it.
    const transport = await runWithClient('', { port }, (prisma) =>
      getTransport(prisma).catch(() => getTransport(prisma)),
    );
    expect([closedCount, transport]).toEqual([1, 'tls']);
    expect(tls.connect).toBe(originalConnect);
  });

  serverTest('a spread ssl is verified, although the URL has no TLS parameter', async () => {
    expect(await getConnectError('', { extra: { ssl: {} } })).toMatch(/self.signed/);
  });

  serverTest.each([
    'sslaccept=strict',
    'sslcert=@other-ca.pem',
    isPg ? 'sslmode=require' : 'ssl={"rejectUnauthorized":true}',
  ])('?%s refuses a certificate from an unknown CA', async (query) => {
    expect(await getConnectError(query)).toMatch(isPg ? /self.signed.*with sslrootcert/ : /self.signed/);
  });

  serverTest("another host's certificate is refused, unless the URL asks to verify only the CA", async () => {
    const verifyCaQuery = isPg
      ? 'sslmode=verify-ca&uselibpqcompat=true&sslrootcert=@ca.pem'
      : 'ssl-mode=VERIFY_CA&ssl-ca=@ca.pem';
    expect(await getConnectError(VERIFIED, { host: 'localhost' })).toMatch("does not match certificate's");
    expect(await runWithClient(verifyCaQuery, { host: 'localhost' }, getTransport)).toBe('tls');
  });

  serverTest.each([
    'sslidentity=@client_cert.p12&sslpassword=opens',
    isPg
      ? 'sslcert=@client_cert.pem&sslkey=@client_cert.key'
      : 'ssl-cert=@client_cert.pem&ssl-key=@client_cert.key',
  ])("?%s logs in with the client's certificate", async (query) => {
    expect(await runWithClient(`${VERIFIED}&${query}`, { user: 'client_cert' }, getTransport)).toBe('tls');
  });

  serverTest("a spread ssl overrides the URL's", async () => {
    const extra = { ssl: { ca: readFileSync(getPath('ca.pem')), host: '127.0.0.1' } };
    expect(await runWithClient(isPg ? 'sslmode=require' : 'sslaccept=strict', { extra }, getTransport)).toBe(
      'tls',
    );
  });

  serverTest.each([
    ['tls', () => ''],
    ['socket', getSocketQuery],
  ])(
    'over %s, destroy() ends a pending statement and the pool opens another connection',
    async (kind, query) => {
      await runWithClient(query(), {}, async (prisma) => {
        let acquired!: Connection;
        const sleep = isPg ? 'SELECT pg_sleep(100)' : 'SELECT SLEEP(100)';
        const isRunningQuery = `SELECT 1 FROM ${isPg ? 'pg_stat_activity WHERE query' : 'information_schema.processlist WHERE info'} = '${sleep} -- ${kind}'`;
        const sleeping = watchConnection(
          (connection) => (acquired = connection),
          () =>
            prisma.$transaction((tx) => tx.$executeRawUnsafe(`${sleep} -- ${kind}`), {
              maxWait: 60_000,
              timeout: 200_000,
            }),
        );
        while ((await runSql(server.url, isRunningQuery)).length === 0);
        acquired.destroy();

        await expect(sleeping).rejects.toThrow(/terminated|closed/);
        expect(await getTransport(prisma)).toBe(kind);
      });
    },
  );
}

if (isPg) {
  serverTest('PGSSLMODE applies to a URL without a TLS parameter', async () => {
    process.env.PGSSLMODE = 'require';
    expect(await getConnectError('').finally(() => delete process.env.PGSSLMODE)).toMatch(/self.signed/);
  });

  serverTest('channel_binding=require refuses a login that is not bound to the channel', async () => {
    expect(await runWithClient(VERIFIED, { user: 'postgres' }, getTransport)).toBe('tls');
    expect(await getConnectError(`${VERIFIED}&channel_binding=require`, { user: 'postgres' })).toMatch(
      'channel_binding=require',
    );
  });
}
