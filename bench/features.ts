// Times each write API, on small and large inputs, through the library, the HTTP helper and a server action.
import { createShop, createStock, type Line } from 'orderonce';
import { generateClient } from '../scripts/generate';
import type { PrismaClient } from './client';
import { getProvider } from '../test/support/create-database';
import { formatNumber, getMedian, printTable } from './statistics';
import { timeInterfaces, type Run } from './interfaces';
import { runWithClient, scaleCount } from './environment';
import { createBasket, createRequestId, PRODUCT_COUNT } from './workload';

/** Larger inputs run fewer rounds. */
const ROUNDS_BY_LINE_COUNT = { 1: 200, 30: 60, 700: 7 };

async function createFeatures(prisma: PrismaClient, url: string): Promise<Record<string, Run>> {
  const provider = getProvider(url);
  const { Prisma } = require(generateClient(provider, { test: true }));
  const shop = createShop({ prisma, provider });
  const { once } = shop;
  const stock = createStock({ once, model: 'item', key: 'id', column: 'stock' });
  const { id: accountId } = await prisma.account.create({ data: { name: 'bench' } });
  await prisma.item.createMany({
    data: Array.from({ length: PRODUCT_COUNT }, (_, serial) => ({ serial, stock: 1e9 })),
  });

  const customer = { id: 'bench' };
  const checkout = once.workflow('checkout', async (lines: Line[], step) => {
    const held = await step.write('hold', async (context) => {
      const order = await shop.within(context).placeOrder({ customer, lines, holdMs: 60_000 });
      return order.ok ? order.value.id : context.refuse(order.error);
    });
    if (!held.ok) return step.refuse(held.error);
    await step.call('pay', async ({ idempotencyKey }) => idempotencyKey);
    await step.write(
      'confirm',
      async (context) => (await shop.within(context).confirmOrder({ orderId: held.value })).ok,
    );
    return held.value;
  });
  const wrapInRun =
    (operation: string, callback: (lines: Line[], context: any) => any): Run =>
    (lines, request) =>
      once.run({ operation, input: lines, ...request }, (context) => callback(lines, context));

  return {
    placeOrder: (lines, request) => shop.placeOrder({ customer, lines }, request),
    'stock.take': wrapInRun('take', async (lines, context) => {
      const requested = lines.map(({ sku, quantity }) => ({ id: Number(sku.slice(4)) + 1, quantity }));
      const taken = await stock.within(context).take(requested);
      return taken.ok ? null : context.refuse(taken.error);
    }),
    'once.prisma, a row for each line': wrapInRun('notes', (lines) =>
      once.prisma.note.createMany({ data: lines.map(({ sku }) => ({ accountId, text: sku })) }),
    ),
    'Decimal, Date and bigint results for each line': wrapInRun('quote', (lines) =>
      lines.map((line) => ({ ...line, price: new Prisma.Decimal('19.99'), at: new Date(), serial: 7n })),
    ),
    'Workflow: hold, call, confirm': (lines, request) => checkout.run(lines, request),
  };
}

/** Erasure takes no request id, so it has no form and no route. */
async function timeErasure(prisma: PrismaClient, url: string, orderCount: number): Promise<number> {
  const shop = createShop({ prisma, provider: getProvider(url) });
  const seedShop = createShop({ prisma, provider: getProvider(url), groupCommit: true, store: 'tuned' });
  const times: number[] = [];
  for (let round = 0; round < (orderCount < 100 ? 21 : 3); round++) {
    const customer = { ...createBasket().customer, id: createRequestId() };
    await Promise.all(
      Array.from({ length: orderCount }, () => seedShop.placeOrder({ ...createBasket(), customer })),
    );
    const startedAt = performance.now();
    const report = await shop.eraseCustomer({ customerId: customer.id });
    times.push(performance.now() - startedAt);
    if (report.orders !== orderCount)
      throw new Error(`${report.orders} of ${orderCount} orders were erased.`);
  }
  return getMedian(times);
}

void runWithClient(async (prisma, url) => {
  const rows: string[][] = [];
  for (const [name, run] of Object.entries(await createFeatures(prisma, url))) {
    const cells: string[] = [];
    for (const [size, rounds] of Object.entries(ROUNDS_BY_LINE_COUNT)) {
      const { lines } = createBasket({ size: Number(size) });
      cells.push((await timeInterfaces(run, lines, scaleCount(rounds))).map(formatNumber).join(' / '));
    }
    rows.push([name, ...cells]);
  }
  const erasures: string[] = [];
  for (const size of Object.keys(ROUNDS_BY_LINE_COUNT))
    erasures.push(formatNumber(await timeErasure(prisma, url, Number(size))));
  printTable(
    'Median ms by lines: library / HTTP helper / server action',
    ['Call', ...Object.keys(ROUNDS_BY_LINE_COUNT)],
    [...rows, ['eraseCustomer, by orders', ...erasures]],
  );
});
