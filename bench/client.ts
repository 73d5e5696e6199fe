import { poolConfig } from 'orderonce';
import {
  createClient as createTestClient,
  type ClientOptions,
  type PrismaClient,
} from '../test/support/create-client';
import { getProvider } from '../test/support/create-database';

export type { PrismaClient };

/** The tests' client, but with the `poolConfig` of the built package, as in an application that installed it. */
export function createClient(url: string, options: ClientOptions = {}): PrismaClient {
  if (options.plain) return createTestClient(url, options);
  const poolUrl = new URL(url);
  // poolConfig uses TLS if the server offers it, and a plain adapter does not.
  if (getProvider(url) === 'mysql') poolUrl.searchParams.set('ssl-mode', 'DISABLED');
  const extra = { ...poolConfig(poolUrl.href, { size: options.size }), ...options.extra };
  return createTestClient(poolUrl.href, { ...options, extra });
}
