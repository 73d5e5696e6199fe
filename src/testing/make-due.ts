import { z } from 'zod';
import { parseOrThrow } from '../core/validation';
import type { Once } from '../once/once';
import { ONCE_TABLES, onceRuntime } from '../once/runtime';
import { MESSAGES } from '../outbox/table';
import type { Shop } from '../shop/shop';
import { SHOP_TABLES, type ShopTables } from '../shop/tables';
import { assertOutsideCallback } from '../transaction/callback';
import { createManagerGetter } from '../transaction/manager';
import { WORKFLOWS } from '../workflow/tables';

/** The number of rows that were not due before. */
export interface MakeDueReport {
  holds: number;
  messages: number;
  workflows: number;
}

/** A worker compares due times with its estimate of the database's clock, which may be slightly behind. */
const CLOCK_MARGIN_MS = 1000;

const targetSchema = z.object({ once: onceRuntime });

/**
 * Makes every delayed or retrying message and every unfinished workflow due now. Given a shop, it also expires
 * every hold. It runs none of them, and leaves dead letters and work that a worker has leased unchanged.
 *
 * @example
 * await makeDue(shop);
 * await shop.releaseExpired();
 */
export async function makeDue<Client>(target: Shop<Client> | Once<Client>): Promise<MakeDueReport> {
  const operation = 'makeDue';
  assertOutsideCallback(operation);
  const shopTables: ShopTables | undefined = Object(target)[SHOP_TABLES];
  const { once: runtime } = parseOrThrow(targetSchema, shopTables ? target : { once: target });
  const tables = shopTables ? [...ONCE_TABLES, shopTables.orders] : ONCE_TABLES;
  const manager = createManagerGetter(runtime.getClient, runtime.settings, tables)().withoutOnBegin();

  return manager.runTransactionWithRetry({ operation }, async ({ store, session }) => {
    const serverTimeMs = await session.getServerTime();
    const data = { availableAt: new Date(serverTimeMs - CLOCK_MARGIN_MS).toISOString() };
    const delayed = { leaseId: null, availableAt: { gt: new Date(serverTimeMs).toISOString() } };
    // Holds expire on the process's clock.
    const now = new Date().toISOString();
    return {
      holds: shopTables
        ? await store.update({
            table: shopTables.orders,
            where: { status: 'pending', holdExpiresAt: { gt: now } },
            data: { holdExpiresAt: now },
          })
        : 0,
      messages: await store.update({ table: MESSAGES, where: { state: 'pending', ...delayed }, data }),
      workflows: await store.update({ table: WORKFLOWS, where: { state: 'running', ...delayed }, data }),
    };
  });
}
