import { z } from 'zod';
import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import { parseOrThrow, signal } from '../core/validation';
import type { Command } from './command';
import { releaseHold } from './commands/release-hold';
import type { Dispatcher } from './dispatch';
import type { Order } from './order';
import { ShopReader } from './reads';
import type { ShopTables } from './tables';

export interface ReleaseOptions {
  /** The maximum number of orders to release, up to 1,000. Default 100. */
  limit?: number;
  signal?: AbortSignal;
}

export interface ReleaseReport {
  released: Order[];
  /** Whether more than `limit` holds had expired. If so, call again. */
  hasMore: boolean;
}

const releaseOptions = z.strictObject({
  limit: z.int().min(1).max(1000).default(100),
  signal: signal.optional(),
});

const RELEASE: Command = { ...releaseHold, isMaintenance: true };

export async function releaseExpired(
  manager: TransactionManager,
  tables: ShopTables,
  dispatcher: Dispatcher,
  given: ReleaseOptions = {},
): Promise<ReleaseReport> {
  const options = parseOrThrow(releaseOptions, given);
  const operation = 'shop.releaseExpired';
  assertOutsideCallback(operation);
  const ids = await manager.runTransactionWithRetry({ operation, signal: options.signal }, (tx) =>
    new ShopReader(tx.store, tables).listExpiredHoldIds(new Date().toISOString(), options.limit + 1),
  );
  // Each is decided again under its order's lock, since confirmOrder may have run since the read.
  const outcomes = await Promise.all(
    ids
      .slice(0, options.limit)
      .map((orderId) =>
        dispatcher.send(
          manager,
          operation,
          RELEASE,
          { orderId },
          { signal: options.signal, storeRefusal: false },
        ),
      ),
  );
  const released = outcomes.flatMap((outcome) => (outcome.ok ? [outcome.value as Order] : []));
  return { released, hasMore: ids.length > options.limit };
}
