import { isUuid } from '../../core/validation';
import { RECORDS, type RecordRow } from '../../idempotency/table';
import { ONCE_TABLES, onceRuntime } from '../../once/runtime';
import { MESSAGES, type MessageRow } from '../../outbox/table';
import { toOrders, type Order } from '../../shop/order';
import { normalizeOrderNumber } from '../../shop/order-number';
import { ShopReader } from '../../shop/reads';
import { defineShopTables, type MovementRow, type ShopTables } from '../../shop/tables';
import type { Where } from '../../store/filter';
import type { Store } from '../../store/store';
import type { Table } from '../../store/table';
import { createManagerGetter } from '../../transaction/manager';
import { CliError } from '../command';
import type { Library } from './library';

const MAX_RECORDS = 100;

/** Without `scope`, it matches every scope. */
export type RequestKey = { requestId: string; scope?: string };

/** The rows that a set of requests wrote. The orders are in their current state. */
interface RequestTrace {
  keys: RequestKey[];
  records: RecordRow[];
  orders: Order[];
  movements: MovementRow[];
  messages: MessageRow[];
}

/** `id` is a request id, or the id or number of an order, which selects every request that changed the order. */
export function readRequestTrace(
  { once, shopPrefix }: Library,
  id: string,
  scope: string | undefined,
): Promise<RequestTrace> {
  const shop = shopPrefix === undefined ? undefined : defineShopTables(shopPrefix);
  const { getClient, settings } = onceRuntime.parse(once);
  const manager = createManagerGetter(getClient, settings, [...ONCE_TABLES, ...Object.values(shop ?? {})])();
  const options = { operation: 'show', isolationLevel: manager.database.dialect.snapshotIsolation };
  return manager.runTransactionWithRetry(options, async ({ store }) => {
    const orderKeys = (shop ? await findOrderRequests(store, shop, id) : []).filter(
      (key) => scope === undefined || key.scope === scope,
    );
    const keys = [{ requestId: id, scope }, ...orderKeys.filter(({ requestId }) => requestId !== id)];

    async function findByKeys<Row extends object>(
      table: Table<Row>,
      orderColumn: string,
      take?: number,
    ): Promise<Row[]> {
      const rows: Row[] = [];
      for (const key of keys) {
        const where = { requestId: key.requestId, scope: key.scope };
        rows.push(...(await store.search({ table, where, orderBy: [orderColumn, 'asc'], take })).rows);
      }
      return rows;
    }

    const records = await findByKeys(RECORDS, 'createdAt', MAX_RECORDS + 1);
    if (records.filter(({ requestId }) => requestId === id).length > MAX_RECORDS) {
      throw new CliError('usage', `More than ${MAX_RECORDS} requests have this id. Choose one with --scope.`);
    }
    records.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
    // 0.2.0 stored unfinished workflows in this table. `listWorkflows` returns those.
    const messages = (await findByKeys(MESSAGES, 'id')).filter(({ state }) => !state.startsWith('workflow'));
    if (!shop) return { keys, records, orders: [], movements: [], messages };

    const movements = (await findByKeys(shop.movements, 'id')).sort((a, b) => a.id - b.id);
    // An order of untracked products has no movement.
    const placed = await findByKeys(shop.orders, 'id');
    const orderIds = [
      ...placed.map((order) => order.id),
      ...[...movements, ...orderKeys].flatMap(({ orderId }) => orderId ?? []),
    ];
    const orders = toOrders(await new ShopReader(store, shop).searchOrders({ ids: [...new Set(orderIds)] }));
    return { keys, records, orders: orders.toReversed(), movements, messages };
  });
}

/** The requests that placed or changed the order with this id or number. */
async function findOrderRequests(
  store: Store,
  shop: ShopTables,
  idOrNumber: string,
): Promise<(RequestKey & { orderId: string })[]> {
  const where: Where = isUuid(idOrNumber) ? { id: idOrNumber } : { number: normalizeOrderNumber(idOrNumber) };
  const [order] = (await store.search({ table: shop.orders, where, orderBy: ['id', 'asc'] })).rows;
  if (!order) return [];
  const orderId = order.id;
  const links = await store.search({
    table: shop.answers,
    where: { orderId },
    orderBy: ['requestId', 'asc'],
  });
  // Before 0.3.0, a command sent through `shop.within` wrote no link, so only its movements identify it.
  const movements = await new ShopReader(store, shop).searchMovements({ orderIds: [orderId] });
  const keys = [order, ...links.rows, ...movements].map(({ requestId, scope }) => ({
    requestId,
    scope,
    orderId,
  }));
  return [...new Map(keys.map((key) => [`${key.requestId}\n${key.scope}`, key])).values()];
}
