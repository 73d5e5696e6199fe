import { z } from 'zod';
import type { EventHook } from '../core/telemetry';
import { callback, MAX_DELAY_MS } from '../core/validation';
import type { PrismaClientLike, TransactionClient } from '../prisma/types';
import { isPrisma8Client } from '../prisma/v8/client';
import { PROVIDERS, type Provider } from '../store/driver';

export interface OnceOptions<Client extends PrismaClientLike = PrismaClientLike> {
  /** The application's own PrismaClient. It may be extended, a subclass, or a proxy that picks a tenant's client. */
  prisma: Client;
  /** Default: the client's provider, which an explicit value must match. For MariaDB it is `mysql`. */
  provider?: Provider;
  /** The timeout of each call, retries included. Default 30,000. */
  timeoutMs?: number;
  /** The maximum attempts of each call. Default 100, so that `timeoutMs` is what usually ends a failing call. */
  maxAttempts?: number;
  /**
   * `tuned` accesses orderonce's rows with its own SQL, which no extension sees. `portable` uses the Prisma
   * Client API. By default the shop's models use the Client API if an extension or a proxy intercepts them.
   */
  store?: 'tuned' | 'portable';
  /**
   * Runs first in each transaction, in the async context of the call, for example to set a tenant for
   * row-level security. With it, a request that has a `requestId` needs a `scope`.
   *
   * @example
   * onBegin: (tx) => tx.$executeRaw`SELECT set_config('app.tenant', ${currentTenant()}, true)`
   */
  onBegin?: (tx: TransactionClient<Client>) => unknown;
  /** Is called for attempts, retries, replays, mismatches and failures. What it throws is ignored. */
  onEvent?: EventHook;
}

function isClient(value: unknown): boolean {
  try {
    if (isPrisma8Client(Object(value))) return true;
    return typeof Object(value).$connect === 'function' && typeof Object(value).$transaction === 'function';
  } catch {
    // A proxy that picks a tenant's client may have none outside a request.
    return true;
  }
}

export const onceOptions = z.strictObject({
  prisma: z.custom<PrismaClientLike>(isClient, 'must be a PrismaClient, and not the `tx` of a transaction'),
  provider: z.enum(PROVIDERS).optional(),
  timeoutMs: z.int().min(1).max(MAX_DELAY_MS).default(30_000),
  maxAttempts: z.int().min(1).default(100),
  store: z.enum(['tuned', 'portable']).optional(),
  onBegin: callback<(tx: object) => unknown>().optional(),
  onEvent: callback<EventHook>().optional(),
});
