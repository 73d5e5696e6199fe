import type { Prisma, PrismaClient } from '../../generated/test-postgresql/client';
import { generateClient } from '../../scripts/generate';
import { poolConfig } from '../../src';
import { getProvider } from './create-database';
import { prisma6 } from './environment';

export type { PrismaClient };

export interface ClientOptions extends Pick<
  Prisma.PrismaClientOptions,
  'log' | 'omit' | 'transactionOptions'
> {
  /** The maximum pool size. */
  size?: number;
  /** Passed to `poolConfig`. */
  silenceMs?: number;
  /** Driver settings to spread after `poolConfig`'s. */
  extra?: object;
  /** Passes only the URL to the adapter, without `poolConfig`. */
  plain?: boolean;
  /** The PostgreSQL schema that holds the tables. */
  schema?: string;
}

/** A client with orderonce's models and the test application's. The caller disconnects it. */
export function createClient(url: string, options: ClientOptions = {}): PrismaClient {
  const { size, silenceMs, extra, plain, schema, ...clientOptions } = options;
  const generated = require(generateClient(getProvider(url), { test: true }));
  if (prisma6)
    return new generated.PrismaClient({ datasourceUrl: createEngineUrl(url, options), ...clientOptions });
  return new generated.PrismaClient({
    adapter: createAdapter(url, { size, silenceMs, extra, plain, schema }),
    ...clientOptions,
  });
}

/** Prisma 6's Rust engine takes all its settings from the URL. */
function createEngineUrl(url: string, { size = 10, schema }: ClientOptions): string {
  const address = new URL(url);
  address.searchParams.set('connection_limit', String(size));
  if (schema) address.searchParams.set('schema', schema);
  // The engine would switch to a local server's Unix socket, and bypass the fault proxy.
  if (getProvider(url) === 'mysql') address.searchParams.set('prefer_socket', 'false');
  return address.href;
}

// Each driver is loaded only when it is used: every test file loads its modules again.
export function createAdapter(
  url: string,
  { size, silenceMs, extra, plain, schema }: ClientOptions,
): unknown {
  switch (getProvider(url)) {
    case 'postgresql': {
      const config = plain
        ? { connectionString: url, max: size }
        : { ...poolConfig(url, { size, silenceMs }), ...extra };
      return new (require('@prisma/adapter-pg').PrismaPg)(config, { schema });
    }
    case 'mysql': {
      const address = new URL(url);
      if (size) address.searchParams.set('connectionLimit', String(size));
      const config = plain ? address.href : { ...poolConfig(url, { size, silenceMs }), ...extra };
      // In the URL, so that it reaches child processes and whole suites. Galera needs it.
      const useTextProtocol = address.searchParams.has('useTextProtocol');
      return new (require('@prisma/adapter-mariadb').PrismaMariaDb)(config, { useTextProtocol });
    }
    case 'sqlserver':
      return new (require('@prisma/adapter-mssql').PrismaMssql)(
        size ? `${url};connectionLimit=${size}` : url,
      );
  }
}
