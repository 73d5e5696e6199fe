import { z } from 'zod';
import { OrderOnceError } from '../../core/errors';
import { parseOrThrow, signal, typedKey } from '../../core/validation';
import type { Store } from '../../store/store';
import { assertOutsideCallback } from '../../transaction/callback';
import type { TransactionManager } from '../../transaction/manager';
import { defineInput } from '../command';
import { ShopReader } from '../reads';
import type { OrderRow, ShopTables } from '../tables';
import { eraseCopies, scanForRequests, type RequestReference } from './copies';
import { PersonalData } from './personal-data';

export interface EraseCustomerInput {
  /** The `customer.id` that the orders were placed with. */
  customerId: string;
  /**
   * Also reads every stored result and message, and erases those that mention one of the customer's order ids
   * or emails. That reaches requests that only read an order, or that confirmed or fulfilled it through
   * `shop.within` under 0.2.0. Default `false`.
   */
  fullScan?: boolean;
  /** Ends the call with `outcome_unknown`. Calling it again finishes the work. */
  signal?: AbortSignal;
}

export interface EraseReport {
  /** The number of the customer's orders. None of them has a name, an email or metadata now. */
  orders: number;
}

const eraseInput = defineInput<EraseCustomerInput>()(
  z.strictObject({ customerId: typedKey, fullScan: z.boolean().optional(), signal: signal.optional() }),
);

const BATCH_SIZE = 50;

export async function eraseCustomer(
  manager: TransactionManager,
  tables: ShopTables,
  given: EraseCustomerInput,
): Promise<EraseReport> {
  const { customerId, fullScan, ...options } = parseOrThrow(eraseInput, given);
  const call = { operation: 'shop.eraseCustomer', ...options, isPartOfJob: true };
  assertOutsideCallback(call.operation);
  const runInTransaction = <Result>(work: (store: Store) => Promise<Result>): Promise<Result> =>
    manager.runTransactionWithRetry(call, ({ store }) => work(store));

  const report = { orders: 0 };
  for (let afterId: string | undefined; ;) {
    const orders = await runInTransaction((store) => listOrders(store, tables, customerId, afterId));
    if (orders.length === 0) return report;
    const ids = orders.map(({ id }) => id);
    const emails = new Set(orders.flatMap(({ customerEmail }) => customerEmail ?? []));
    const scanned = fullScan ? await scanForRequests(runInTransaction, [...ids, ...emails]) : [];
    await runInTransaction((store) => eraseOrders(store, tables, customerId, ids, scanned));
    report.orders += orders.length;
    if (orders.length < BATCH_SIZE) return report;
    afterId = ids.at(-1);
  }
}

async function listOrders(
  store: Store,
  tables: ShopTables,
  customerId: string,
  afterId: string | undefined,
): Promise<OrderRow[]> {
  const where = { customerId, id: { gt: afterId } };
  const { rows } = await store.search({
    table: tables.orders,
    where,
    orderBy: ['id', 'asc'],
    take: BATCH_SIZE,
  });
  if (rows.every((order) => order.customerId === customerId)) return rows;
  throw new OrderOnceError(
    'invalid_input',
    "A search for one customer's orders found another's. A query extension must add its filter to `args.where`, not replace it.",
  );
}

/**
 * Runs under the orders' locks: a command that held one has committed its copies, and a later one copies an erased
 * order. The orders and their copies are erased in one transaction, since the orders tell what to look for.
 */
async function eraseOrders(
  store: Store,
  tables: ShopTables,
  customerId: string,
  ids: string[],
  scanned: RequestReference[],
): Promise<void> {
  const [orders] = await store.load([
    { table: tables.orders, keys: ids.map((id) => ({ id })), lock: 'update' },
  ]);
  const keys = ids.map((orderId) => ({ orderId }));
  const [lines, laterRequests] = await store.load([
    { table: tables.lines, keys },
    { table: tables.answers, keys },
  ]);
  // Under 0.2.0, a movement is the only record of a cancellation or a return through shop.within.
  const movements = await new ShopReader(store, tables).searchMovements({ orderIds: ids });

  const personalData = new PersonalData(customerId);
  personalData.addRows(orders, lines);
  await eraseCopies(store, [...orders, ...laterRequests, ...movements, ...scanned], personalData);

  const increment = { increment: 1 };
  await store.update({
    table: tables.orders,
    where: { id: { in: ids } },
    data: { customerName: null, customerEmail: null, metadata: null, version: increment, fence: increment },
    expectedCount: ids.length,
  });
  await store.update({
    table: tables.lines,
    where: { orderId: { in: ids }, metadata: { not: null } },
    data: { metadata: null },
  });
}
