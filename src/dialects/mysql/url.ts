import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { z } from 'zod';
import { omitUndefined } from '../../core/objects';
import { MAX_DELAY_MS } from '../../core/validation';
import {
  PRISMA_TLS_PARAMETERS,
  rejectUnknownTlsParameters,
  getStrictestTlsLevel,
  createTlsOptions,
  type TlsLevel,
} from '../tls';
import { readEnum, readDurationMs, rejectUnsupportedLimit, rejectUrl, type DatabaseUrl } from '../url';

/** As the mysql client, Prisma's older docs and Connector/J spell it. */
const MODE_PARAMETERS = ['ssl-mode', 'sslmode', 'sslMode'];
const FILE_PARAMETERS = ['ssl-ca', 'ssl-cert', 'ssl-key'];
const TLS_PARAMETERS = [...PRISMA_TLS_PARAMETERS, ...MODE_PARAMETERS, ...FILE_PARAMETERS, 'ssl'];

/** The driver skips `stream` if it is given a `socketPath`, and a `stream` or `logger` cannot be a string. */
const EXCLUDED_PARAMETERS = [...TLS_PARAMETERS, 'socket', 'socketPath', 'stream', 'logger'];
const STRING_PARAMETERS = ['user', 'password', 'database'];
const JSON_PARAMETERS = ['sessionVariables', 'connectAttributes'];

/** mysql2's form, used by PlanetScale and TiDB. */
const SslObject = z.strictObject({
  rejectUnauthorized: z.literal(true).optional(),
  minVersion: z.enum(['TLSv1.2', 'TLSv1.3']).optional(),
});

/** Converts the URL to the mariadb driver's settings. The driver's own parameters pass through, as in its own URLs. */
export function readMariaDbSettings(url: DatabaseUrl): object {
  rejectUnsupportedLimit(url, 'socket_timeout', "Remove it, and use the server's own limit on each query.");
  rejectUnsupportedLimit(url, 'max_connection_lifetime', 'Remove it.');
  const poolTimeoutMs = readDurationMs(url, 'pool_timeout');
  const idleMs = readDurationMs(url, 'max_idle_connection_lifetime');
  const driverParameters = [...url.parameters.keys()].filter((name) => !EXCLUDED_PARAMETERS.includes(name));
  return omitUndefined({
    host: url.host,
    port: url.port,
    user: url.user,
    password: url.password,
    database: url.database,
    acquireTimeout: poolTimeoutMs === 0 ? MAX_DELAY_MS : poolTimeoutMs,
    connectTimeout: readDurationMs(url, 'connect_timeout'),
    idleTimeout: idleMs && idleMs / 1000,
    ...Object.fromEntries(driverParameters.map((name) => [name, readDriverValue(url, name)])),
    ssl: readTls(url),
  });
}

/** Prisma allows brackets around the path. */
export function readSocketPath({ parameters }: DatabaseUrl): string | undefined {
  return parameters.get('socket')?.replace(/^\((.*)\)$/, '$1') || parameters.get('socketPath') || undefined;
}

function readDriverValue(url: DatabaseUrl, name: string): unknown {
  const value = url.parameters.get(name)!;
  if (STRING_PARAMETERS.includes(name)) return value;
  // The driver would treat any non-empty string as true.
  if (/^(false|no|off)$/i.test(value)) return false;
  if (/^(true|yes|on)$/i.test(value)) return true;
  if (value === '0') return 0;
  return JSON_PARAMETERS.includes(name) ? readJson(value, name) : value;
}

function readJson(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return rejectUrl(`has a value for ${name} that is not JSON.`);
  }
}

function readTls(url: DatabaseUrl): ConnectionOptions | false | undefined {
  rejectUnknownTlsParameters(url, TLS_PARAMETERS);
  const { parameters, host } = url;
  const object = readSslObject(parameters.get('ssl'));
  const ca = ['ssl-ca', 'sslcert'].find((name) => parameters.has(name));
  // A URL that mentions TLS never falls back to plain text, so `preferred` is treated as `required`.
  const encrypt = ca ? 'verify-ca' : 'encrypt';
  const modes: Record<string, TlsLevel> = {
    disabled: 'off',
    disable: 'off',
    preferred: encrypt,
    prefer: encrypt,
    required: encrypt,
    require: encrypt,
    verify_ca: 'verify-ca',
    verify_identity: 'verify-full',
  };
  const requestedLevels: Record<string, TlsLevel | undefined> = {
    ...Object.fromEntries(MODE_PARAMETERS.map((name) => [name, readEnum(url, name, modes)])),
    ssl: object
      ? 'verify-full'
      : readEnum(url, 'ssl', { true: 'verify-full', 1: 'verify-full', false: 'off' }),
  };
  // A certificate file implies TLS. Other parameters, if present, set the verification level.
  const file = [...FILE_PARAMETERS, 'sslcert', 'sslidentity', 'sslpassword'].find((name) =>
    parameters.has(name),
  );
  if (file) requestedLevels[file] = getStrictestTlsLevel(url, requestedLevels) ? 'encrypt' : 'verify-full';
  const level = getStrictestTlsLevel(url, requestedLevels);
  if (!level) return undefined;

  const options = createTlsOptions(url, level, { ca, cert: 'ssl-cert', key: 'ssl-key' });
  // Without `host`, Node verifies the certificate against `localhost` when the socket was opened by IP address.
  return options && { ...options, ...object, ...(host && isIP(host) ? { host } : {}) };
}

function readSslObject(text: string | undefined): z.infer<typeof SslObject> | undefined {
  if (!text?.startsWith('{')) return undefined;
  return (
    SslObject.safeParse(readJson(text, 'ssl')).data ??
    rejectUrl(
      'has an ssl object with more than "rejectUnauthorized":true and "minVersion". ' +
        'Use sslcert for a CA file, or sslaccept=accept_invalid_certs to skip the check.',
    )
  );
}
