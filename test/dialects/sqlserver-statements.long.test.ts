// Runs every call with its maximum input on the portable store, and records its Prisma calls. These are
// then replayed on the SQL Server client, against a stub.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateClient } from '../../scripts/generate';
import { TSC_PATH } from '../../scripts/tsc';
import { ClientModels } from '../../src/prisma/client-models';
import { mapRange, getValue } from '../shop/catalogue';
import { createClient } from '../support/create-client';
import { useDatabase } from '../support/database';
import { startTdsStub } from './tds-stub';

/** SQL Server's 2,100, less the two that `sp_executesql` takes for itself. */
const MAX_PARAMETERS = 2098;
const LOG = { log: [{ emit: 'event', level: 'query' }] } as any;
const root = join(__dirname, '../..');

/** The number of parameters in each statement that `prisma` sends from now on. */
function recordParameterCounts(prisma: any): number[] {
  const counts: number[] = [];
  prisma.$on('query', ({ query }) => counts.push(new Set(query.match(/(\$|@P)\d+/g)).size));
  return counts;
}

async function callEveryOperation(
  shop: ReturnType<ReturnType<typeof useDatabase>['shop']>,
  prisma,
): Promise<void> {
  const createProduct = (sku: string) => ({ sku, name: 'Mug', priceMinor: 1, currency: 'USD', active: true });
  const skus = Array.from({ length: 2500 }, (_, n) => `P${n}`);
  await prisma.product.createMany({ data: skus.slice(300).map(createProduct) });
  await mapRange(300, (n) => shop.saveProduct(createProduct(skus[n]!)));

  const customer = { id: 'ana' };
  const lines = skus.slice(0, 1000).map((sku) => ({ sku, quantity: 1 }));
  getValue(await shop.receiveStock({ lines: lines.map(({ sku }) => ({ sku, quantity: 1000 })) }));
  getValue(await shop.transferStock({ lines, from: 'main', to: 'annex' }));
  const createLargeOrder = async () => ({
    orderId: getValue(await shop.placeOrder({ customer, lines, holdMs: 1e6 })).id,
  });
  const shipped = await createLargeOrder();
  getValue(await shop.confirmOrder(shipped));
  getValue(await shop.fulfilOrder(shipped));
  getValue(await shop.returnOrder({ ...shipped, lines, restock: true }));
  // One batch, which needs more levels than any one command could.
  const other = skus.slice(1000, 2000).map((sku) => ({ sku, quantity: 1 }));
  getValue(await shop.receiveStock({ lines: other, location: 'annex' }));
  const second = getValue(await shop.placeOrder({ customer, lines: other, location: 'annex' }));
  const open = [await createLargeOrder(), { orderId: second.id }];
  (await mapRange(2, (n) => shop.cancelOrder(open[n]!))).forEach(getValue);
  getValue(await shop.adjustStock({ sku: 'P0', delta: 1, reason: 'found' }));
  getValue(await shop.countStock({ sku: 'P1', counted: 5, expected: 999 }));

  const held = { customer, lines: [{ sku: 'P0', quantity: 1 }], holdMs: 1 };
  (await mapRange(600, (n) => shop.placeOrder(held, { scope: `user ${n}` }))).forEach(getValue);
  expect((await shop.releaseExpired({ limit: 1000 })).released).toHaveLength(600);

  const limit = 500;
  const orders = await shop.listOrders({ limit, customerId: 'ana', placedFrom: new Date(0) });
  await shop.listOrders({ limit, cursor: orders.nextCursor, status: 'cancelled', requestId: 'r' });
  const filter = { limit, skus: skus.slice(0, 1000), active: true };
  await shop.listProducts({ ...filter, cursor: (await shop.listProducts(filter)).nextCursor });
  const cursor = (await shop.listMovements({ limit })).nextCursor;
  await shop.listMovements({ limit, cursor, ...shipped, sku: 'P0', location: 'main', requestId: 'r' });
  await shop.getOrder(shipped.orderId, { customerId: 'ana' });
  await shop.getStock('P0');
  expect(await shop.audit()).toEqual({ ok: true, problems: [] });

  const { once } = shop;
  await once.run({ operation: 'mail', input: null, requestId: 'r' }, ({ enqueue }) => {
    for (let n = 0; n < 1000; n++) enqueue('mail', n);
  });
  const failFirst = ({ payload }) => (payload === 0 ? Promise.reject(new Error('Bounced')) : undefined);
  const drained = await once.drainOutbox(failFirst, {
    topics: 'all',
    limit: 1000,
    concurrency: limit,
    maxAttempts: 1,
  });
  expect(drained).toEqual({ delivered: 999, failed: 0, dead: 1, hasMore: false });
  await once.retryDeadLetter((await once.listDeadLetters({ limit })).items[0]!.id);
  await once.get({ operation: 'mail', requestId: 'r' });
  await once.abandon({ operation: 'mail', requestId: 'never' });
  expect((await once.prune({ before: new Date() })).records).toBeGreaterThan(1000);
}

describe('with every call at its maximum input size', () => {
  const db = useDatabase();
  /** The largest of the calls that differ only in their values. */
  const calls = new Map<string, { delegate: string; operation: string; args: object; size: number }>();
  let postgresqlParameterCounts: number[];

  beforeAll(async () => {
    const plain = db.connect(LOG);
    postgresqlParameterCounts = recordParameterCounts(plain);
    // No extension sees the calls on the record and the outbox, so they are intercepted in ClientModels.
    const prototype: any = ClientModels.prototype;
    const { call } = prototype;
    prototype.call = function (table, operation, args, ...rest) {
      const shape = JSON.stringify(args, (_, value) =>
        Array.isArray(value) ? value.slice(0, 1) : Object(value) === value ? value : typeof value,
      );
      const [key, size] = [table.name + operation + shape, JSON.stringify(args).length];
      const delegate = table.name[0]!.toLowerCase() + table.name.slice(1);
      if (size > (calls.get(key)?.size ?? 0)) calls.set(key, { delegate, operation, args, size });
      return call.call(this, table, operation, args, ...rest);
    };
    await callEveryOperation(db.shop({ prisma: plain, store: 'portable', timeoutMs: 600_000 }), db.prisma);
    prototype.call = call;
  }, 600_000);

  test('no statement has more parameters than SQL Server allows', () => {
    const maxParameterCount = postgresqlParameterCounts.reduce((a, b) => Math.max(a, b));
    // The run must fill a statement, which ends at the last whole row under 2,000.
    expect(maxParameterCount).toBeGreaterThanOrEqual(1998);
    expect(maxParameterCount).toBeLessThanOrEqual(MAX_PARAMETERS);
  });

  test('the client for SQL Server turns each into one statement within that limit', async () => {
    const stub = await startTdsStub();
    stub.stubRows(/^SELECT COUNT/, [{ _count$_all: '0' }]);
    const prisma = createClient(stub.url, LOG);
    const counts = recordParameterCounts(prisma);
    try {
      for (const { delegate, operation, args } of calls.values()) await prisma[delegate][operation](args);
    } finally {
      await prisma.$disconnect();
      await stub.stop();
    }
    expect(counts.filter((count) => count > 0)).toHaveLength(calls.size);
    expect(Math.max(...counts)).toBeLessThanOrEqual(MAX_PARAMETERS);
  });

  test("the client for SQL Server has the types that createShop and the store's arguments need", () => {
    const truncateArray = (_: string, value: unknown) => (Array.isArray(value) ? value.slice(0, 3) : value);
    const program = `
        import { PrismaMssql } from '@prisma/adapter-mssql';
        import { createShop } from '../../src';
        import { PrismaClient } from ${JSON.stringify(generateClient('sqlserver'))};
        const prisma = new PrismaClient({ adapter: new PrismaMssql('') });
        const { once } = createShop({ prisma, provider: 'sqlserver' });
        once.run({ operation: 'count', input: null }, async ({ tx }) => {
          // @ts-expect-error: tx is typed, and not any
          await tx.order.findMany({ where: { missing: 1 } });
          ${[...calls.values()].map((c) => `await tx.${c.delegate}.${c.operation}(${JSON.stringify(c.args, truncateArray)});`).join('\n')}
        });`;
    const directory = mkdtempSync(join(root, 'generated/.types-'));
    try {
      const config = {
        extends: '../../tsconfig.json',
        compilerOptions: { rootDir: root },
        include: ['*.ts'],
      };
      writeFileSync(join(directory, 'tsconfig.json'), JSON.stringify(config));
      writeFileSync(join(directory, 'program.ts'), program);
      const tsc = spawnSync(process.execPath, [TSC_PATH, '--noEmit', '-p', directory]);
      expect([String(tsc.stdout), tsc.status]).toEqual(['', 0]);
    } finally {
      rmSync(directory, { recursive: true });
    }
  }, 180_000);
});
