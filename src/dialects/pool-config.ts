import { OrderOnceError } from '../core/errors';
import { omitUndefined } from '../core/objects';
import { MAX_DELAY_MS } from '../core/validation';
import { createMariaDbHooks } from './mysql/pool';
import { readMariaDbSettings, readSocketPath } from './mysql/url';
import { createPgHooks, OPPORTUNISTIC_TLS } from './postgresql/pool';
import { readChannelBinding, readPgSettings } from './postgresql/url';
import { readDurationMs, readUrl, readInteger, type DatabaseUrl } from './url';

export interface PoolOptions {
  /** The maximum number of connections. Default: the URL's `connection_limit`, or 10. */
  size?: number;
  /**
   * The timeout for connecting and logging in, unless the URL has a `connect_timeout`. It does not apply
   * to queries. Default: 12,000 on PostgreSQL, and the driver's 1,000 on MySQL and MariaDB.
   */
  silenceMs?: number;
}

/** Settings that `PrismaPg` or `PrismaMariaDb` accepts. Spread them to add or replace others, such as `ssl`. */
export interface PoolConfig {
  host?: string;
  port?: number;
  user?: string;
  database?: string;
  max?: number;
  connectionLimit?: number;
}

const PG_LOGIN_TIMEOUT_MS = 12_000;

/**
 * Returns pool settings that let orderonce replace an unresponsive connection. Without them calls still
 * time out, but that connection is never returned to the pool. They set no timeout on the application's
 * queries. If `url` has no TLS parameter, TLS is used when the server offers it.
 *
 * @example
 * const prisma = new PrismaClient({ adapter: new PrismaPg(poolConfig(process.env.DATABASE_URL)) });
 */
export function poolConfig(url: string | undefined, options: PoolOptions = {}): PoolConfig {
  return createPoolConfig(readUrl(url), options);
}

export function createPoolConfig(url: DatabaseUrl, { size, silenceMs }: PoolOptions): PoolConfig {
  for (const [name, value = 1] of Object.entries({ size, silenceMs })) {
    if (!Number.isInteger(value) || value < 1) {
      throw new OrderOnceError('invalid_input', `poolConfig: ${name} (${value}) must be a positive integer.`);
    }
  }
  const limit = size ?? readInteger(url, 'connection_limit', 1, 100_000);
  const loginMs = silenceMs && Math.min(silenceMs, MAX_DELAY_MS);
  return url.provider === 'postgresql'
    ? createPgConfig(url, limit, loginMs)
    : createMariaDbConfig(url, limit, loginMs);
}

function createPgConfig(url: DatabaseUrl, max = 10, loginMs = PG_LOGIN_TIMEOUT_MS): PoolConfig {
  const hooks = createPgHooks({
    loginMs: readDurationMs(url, 'connect_timeout') ?? loginMs,
    schema: url.schema,
    requireChannelBinding: readChannelBinding(url) === 'require',
  });
  // pg applies PGSSLMODE only if `ssl` is not set.
  const defaults = process.env.PGSSLMODE ? {} : { ssl: OPPORTUNISTIC_TLS };
  return { ...defaults, ...readPgSettings(url), max, ...hooks };
}

function createMariaDbConfig(
  url: DatabaseUrl,
  size: number | undefined,
  loginMs: number | undefined,
): PoolConfig {
  // Connections open on demand, as in pg. The driver's default opens them all at once.
  const defaults = omitUndefined({ minimumIdle: 1, connectTimeout: loginMs });
  const connectionLimit = size ?? readInteger(url, 'connectionLimit', 1, 100_000) ?? 10;
  return {
    ...defaults,
    ...readMariaDbSettings(url),
    connectionLimit,
    ...createMariaDbHooks(readSocketPath(url)),
  };
}
