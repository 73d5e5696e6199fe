import type { ConnectionOptions } from 'node:tls';
import { omitUndefined } from '../../core/objects';
import {
  PRISMA_TLS_PARAMETERS,
  rejectUnknownTlsParameters,
  getStrictestTlsLevel,
  createTlsOptions,
  type TlsLevel,
} from '../tls';
import {
  readEnum,
  readDurationMs,
  rejectUnsupportedLimit,
  rejectUrl,
  readInteger,
  type DatabaseUrl,
} from '../url';

/** The URL parameters that pg reads. Both pg and Prisma ignore unknown ones. */
const DRIVER_PARAMETERS = [
  'host',
  'user',
  'password',
  'options',
  'application_name',
  'fallback_application_name',
  'client_encoding',
  'statement_timeout',
  'lock_timeout',
  'idle_in_transaction_session_timeout',
  'sslnegotiation',
];

const TLS_PARAMETERS = [
  'sslmode',
  'sslrootcert',
  'sslkey',
  'ssl',
  'sslnegotiation',
  ...PRISMA_TLS_PARAMETERS,
];

/** As in pg 8, which is stricter than libpq: every mode that encrypts also verifies, except its own `no-verify`. */
const SSL_MODES: Record<string, TlsLevel> = {
  disable: 'off',
  allow: 'verify-full',
  prefer: 'verify-full',
  require: 'verify-full',
  'verify-ca': 'verify-full',
  'verify-full': 'verify-full',
  'no-verify': 'encrypt',
};

const SSL_VALUES: Record<string, TlsLevel> = {
  true: 'verify-full',
  1: 'verify-full',
  require: 'verify-full',
  'no-verify': 'encrypt',
  false: 'off',
  0: 'off',
};

/** Converts the URL to pg's settings, without `connectionString`, which would override options spread after it. */
export function readPgSettings(url: DatabaseUrl): object {
  const remedy = 'Remove it, and use statement_timeout for a limit on each query.';
  rejectUnsupportedLimit(url, 'socket_timeout', remedy);
  // pg's own limit returns a connection to the pool with its transaction open, for the next borrower to commit.
  rejectUnsupportedLimit(url, 'query_timeout', remedy);
  if (url.parameters.get('gssencmode') === 'require' || url.parameters.has('require_auth'))
    rejectUrl('has gssencmode=require or require_auth, which the driver cannot enforce. Use sslmode.');
  const lifetimeMs = readDurationMs(url, 'max_connection_lifetime');
  return omitUndefined({
    host: url.host,
    port: readInteger(url, 'port', 1, 65_535) ?? url.port,
    user: url.user,
    password: url.password,
    database: url.database,
    ...Object.fromEntries(
      [...url.parameters].filter(([name, value]) => value && DRIVER_PARAMETERS.includes(name)),
    ),
    ssl: readTls(url),
    enableChannelBinding: readChannelBinding(url) !== 'disable' || undefined,
    connectionTimeoutMillis: readDurationMs(url, 'pool_timeout'),
    idleTimeoutMillis: readDurationMs(url, 'max_idle_connection_lifetime'),
    maxLifetimeSeconds: lifetimeMs && lifetimeMs / 1000,
  });
}

export function readChannelBinding(url: DatabaseUrl): 'disable' | 'prefer' | 'require' {
  const modes = { disable: 'disable', prefer: 'prefer', require: 'require' } as const;
  return readEnum(url, 'channel_binding', modes) ?? 'disable';
}

function readTls(url: DatabaseUrl): ConnectionOptions | false | undefined {
  rejectUnknownTlsParameters(url, TLS_PARAMETERS);
  const { parameters } = url;
  const system = parameters.get('sslrootcert') === 'system';
  const hasFiles = ['sslrootcert', 'sslcert', 'sslkey'].some((name) => parameters.has(name));
  const sslmode = readEnum(url, 'sslmode', getSslModes(url)) ?? (hasFiles ? 'verify-full' : undefined);
  const direct = readEnum(url, 'sslnegotiation', { postgres: false, direct: true });
  const requestedLevels: Record<string, TlsLevel | undefined> = {
    sslmode,
    ssl: sslmode && sslmode !== 'off' ? undefined : readEnum(url, 'ssl', SSL_VALUES),
    sslnegotiation: direct ? (sslmode || parameters.has('ssl') ? 'encrypt' : 'verify-full') : undefined,
    sslrootcert: system ? 'verify-full' : undefined,
  };
  // These two imply TLS. Other parameters, if present, set the verification level.
  const impliedLevel: TlsLevel = getStrictestTlsLevel(url, requestedLevels) ? 'encrypt' : 'verify-full';
  const level = getStrictestTlsLevel(url, {
    ...requestedLevels,
    channel_binding: readChannelBinding(url) === 'require' ? impliedLevel : undefined,
    sslidentity: parameters.has('sslidentity') ? impliedLevel : undefined,
  });
  if (!level) return undefined;

  // To Prisma `sslcert` is the server's CA. To libpq it is the client's certificate, which comes with a key.
  const hasClientKey = parameters.has('sslkey');
  const root = parameters.has('sslrootcert') ? 'sslrootcert' : hasClientKey ? undefined : 'sslcert';
  return createTlsOptions(url, level, {
    ca: system ? undefined : root,
    cert: hasClientKey ? 'sslcert' : undefined,
    key: 'sslkey',
  });
}

function getSslModes({ parameters }: DatabaseUrl): Record<string, TlsLevel> {
  if (parameters.get('uselibpqcompat') !== 'true') return SSL_MODES;
  return {
    disable: 'off',
    allow: 'verify-full',
    prefer: 'encrypt',
    require: parameters.has('sslrootcert') ? 'verify-ca' : 'encrypt',
    'verify-ca': 'verify-ca',
    'verify-full': 'verify-full',
  };
}
