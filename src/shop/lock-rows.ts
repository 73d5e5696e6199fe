import { addLockedRows } from '../core/faults';
import { isUuid } from '../core/validation';
import type { LockPlan } from '../idempotency/request-batch';
import type { Contention } from '../scheduling/batch-run';
import type { Lookup } from '../store/filter';
import type { Store } from '../store/store';
import type { DataAccess } from '../transaction/transaction';
import { compareStrings } from '../store/table';
import type { Job } from './command';
import { toOrders } from './order';
import { ShopReader } from './reads';
import { formatStockKey } from './stock';
import type { LevelRow, OrderRow, ProductRow, ShopTables, StockKey } from './tables';
import { UnitOfWork, type ShopConfig, type ShopRows } from './unit-of-work';

/**
 * Locks orders, then levels, then products, each by key. With one order for all transactions, no two can deadlock.
 * Products are first read as references, and are locked for update only in `lockPolicies`.
 */
export function planLocks(
  { store, session }: DataAccess,
  config: ShopConfig,
  jobs: Job[],
  contention?: Contention,
): LockPlan<UnitOfWork> {
  const { tables } = config;
  const orderIds = jobs.map(({ command, input }) => command.getOrderId?.(input) ?? '');
  const orderKeys = [...new Set(orderIds.filter(isUuid))].sort().map((id) => ({ id }));

  const planStockLocks = (orders: ShopRows['orders']): LockPlan<UnitOfWork> => {
    const ordersById = new Map(orders.map(({ order }) => [order.id, order]));
    const keys = new Map<string, StockKey>();
    const jobKeys = jobs.map((job, index) => {
      const order = ordersById.get(orderIds[index]!);
      const requested = job.command.listStockKeys(job.input, order);
      for (const key of requested) keys.set(formatStockKey(key), key);
      // The batcher learns only now which products an existing order needs.
      if (order) job.rowKeys = [order.id, ...requested.map(({ sku }) => sku)];
      return { job, requested };
    });
    const levelKeys = [...keys.keys()].sort().map((text) => keys.get(text)!);
    const productKeys = [...new Set(levelKeys.map(({ sku }) => sku))].map((sku) => ({ sku }));
    return {
      lookups: [
        { table: tables.products, keys: productKeys, lock: 'reference' },
        { table: tables.levels, keys: levelKeys, lock: 'update' },
      ],
      async complete(results) {
        const [products, levels] = results as [ProductRow[], LevelRow[]];
        const rows: ShopRows = { orders, products, levels, openUntrackedSkus: [] };
        // The common case: each level exists, and carries its product's policy.
        const isComplete =
          levels.length === levelKeys.length && !jobs.some(({ command }) => command.savesProduct);
        return new UnitOfWork(
          config,
          isComplete ? rows : await lockPolicies(store, tables, jobKeys, rows, contention),
          session.clock,
        );
      },
    };
  };

  const runPlan = async ({ lookups, complete }: LockPlan<UnitOfWork>): Promise<UnitOfWork> =>
    complete(await loadContendedFirst(store, lookups, contention));

  const orderPlan: LockPlan<UnitOfWork> = {
    lookups: [{ table: tables.orders, keys: orderKeys, lock: 'update' }],
    async complete(results) {
      const orders = results[0] as OrderRow[];
      // A separate statement: one that waited for a lock would see the lines as they were before.
      const [lines] = await store.load([
        { table: tables.lines, keys: orders.map(({ id }) => ({ orderId: id })), lock: 'latest' },
      ]);
      return runPlan(
        planStockLocks(toOrders({ orders, lines }).map((order, index) => ({ order, row: orders[index]! }))),
      );
    },
  };

  const plan = orderKeys.length > 0 ? orderPlan : planStockLocks([]);
  // A long wait must not be the transaction's first statement, during which the server cannot be probed.
  return contention ? { lookups: [], complete: () => runPlan(plan) } : plan;
}

/**
 * A level that does not exist cannot be locked, so a command that may create one locks its product, as
 * does saveProduct. A new level then never misses a change of policy.
 */
async function lockPolicies(
  store: Store,
  tables: ShopTables,
  jobKeys: { job: Job; requested: StockKey[] }[],
  rows: ShopRows,
  contention?: Contention,
): Promise<ShopRows> {
  const products = new Map(rows.products.map((product) => [product.sku, product]));
  const levels = new Set(rows.levels.map(formatStockKey));
  const keysToLock = jobKeys.flatMap(({ job: { command }, requested }) =>
    requested.filter((key) => {
      const policy = products.get(key.sku)?.stockPolicy;
      if (!policy || command.savesProduct) return policy !== undefined;
      return (
        !levels.has(formatStockKey(key)) &&
        (command.onlyDecrements ? policy === 'backorder' : policy !== 'untracked')
      );
    }),
  );
  const keys = [...new Set(keysToLock.map(({ sku }) => sku))].sort(compareStrings).map((sku) => ({ sku }));
  const [locked] = await loadContendedFirst(
    store,
    [{ table: tables.products, keys, lock: 'update' }],
    contention,
  );
  for (const product of locked as ProductRow[]) products.set(product.sku, product);

  const changing = jobKeys.flatMap(({ job: { command, input }, requested }) => {
    const policy = command.getStockPolicy?.(input);
    const product = policy && products.get(requested[0]!.sku);
    return product && product.stockPolicy !== policy ? [product] : [];
  });
  if (changing.length === 0) return { ...rows, products: [...products.values()] };

  // These locks are taken outside the global order, so a policy change can deadlock, and is then retried.
  const reader = new ShopReader(store, tables);
  const allLevels = (await reader.searchProducts({ skus: changing.map(({ sku }) => sku) }, changing.length))
    .levels;
  const others = allLevels
    .filter((level) => !levels.has(formatStockKey(level)))
    .map(({ sku, location }) => ({ sku, location }));
  others.sort((a, b) => compareStrings(formatStockKey(a), formatStockKey(b)));
  const [otherLevels] = await store.load([{ table: tables.levels, keys: others, lock: 'update' }]);
  const openUntrackedSkus: string[] = [];
  for (const { sku, stockPolicy } of changing) {
    if (stockPolicy === 'untracked' && (await reader.hasOpenLine(sku))) openUntrackedSkus.push(sku);
  }
  return {
    ...rows,
    products: [...products.values()],
    levels: [...rows.levels, ...otherLevels],
    openUntrackedSkus,
  };
}

/** Locks the contended rows first, so that no other lock is held during the long wait for them. */
async function loadContendedFirst(
  store: Store,
  lookups: Lookup[],
  contention?: Contention,
): Promise<object[][]> {
  const contended = lookups.map((lookup) => ({
    ...lookup,
    keys: contention
      ? lookup.keys.filter((key) => contention.rows.has(Reflect.get(key, lookup.table.key[0]!)))
      : [],
  }));
  if (contention && contended.some(({ keys }) => keys.length > 0)) {
    await store.load(contended, contention.waitMs).catch((error: unknown) => {
      throw addLockedRows(error, [...contention.rows]);
    });
    contention.onLocked();
  }
  return store.load(lookups);
}
