import { getStatus, toBacklog, type Backlog, type Status, type StatusOptions } from '../once/status';
import type { TransactionManager } from '../transaction/manager';
import type { ShopTables } from './tables';

export interface ShopStatus extends Status {
  /** Held orders that have expired and have not been released. */
  holds: Backlog;
}

/** @internal */
export async function getShopStatus(
  manager: TransactionManager,
  tables: ShopTables,
  options?: StatusOptions,
): Promise<ShopStatus> {
  // On this process's clock, by which `releaseExpired` decides.
  const now = new Date();
  const where = { status: 'pending', holdExpiresAt: { lte: now.toISOString() } };
  const [expired] = await manager
    .withoutOnBegin()
    .read({ operation: 'shop.getStatus' }, ({ store }) =>
      store.summarize({ table: tables.orders, where, groupBy: 'status', min: 'holdExpiresAt' }),
    );
  const holds = toBacklog(expired, now.getTime());
  const queue = { kind: 'holds', name: '', pending: holds.due, dead: 0, ...holds } as const;
  return { ...(await getStatus(manager, options, [queue])), holds };
}
