// Times each query, a replay and once.run against the equivalent in plain Prisma, interleaved on one client.
import { randomInt } from 'node:crypto';
import { createShop } from 'orderonce';
import { createClient, type PrismaClient } from './client';
import { getProvider, runSql } from '../test/support/create-database';
import { formatNumber, getMedian, printTable } from './statistics';
import { runWithClient, scaleCount } from './environment';
import { createBasket, createRequestId, hashInput, PRODUCT_COUNT, formatSku } from './workload';

const ORDER_COUNT = 5000;
const PAGE_SIZE = 50;

type Pair = [library: () => Promise<unknown>, plain: () => Promise<unknown>];

async function createPairs(prisma: PrismaClient, url: string): Promise<Record<string, Pair>> {
  const shop = createShop({ prisma, provider: getProvider(url) });
  const seedClient = createClient(url);
  const seedShop = createShop({ prisma: seedClient, provider: getProvider(url) });
  const orders = await Promise.all(
    Array.from({ length: ORDER_COUNT }, async (_, index) => {
      const basket = { ...createBasket(), customer: { id: String(index % 500) } };
      const { requestId, value } = Object(await seedShop.placeOrder(basket));
      return { basket, requestId, id: value.id as string };
    }),
  );
  await seedClient.$disconnect();
  if (getProvider(url) === 'postgresql') await runSql(url, 'ANALYZE');

  const pickOrder = (): (typeof orders)[number] => orders[randomInt(ORDER_COUNT)]!;
  const pickSku = (): string => formatSku(randomInt(PRODUCT_COUNT - PAGE_SIZE));
  const getRecordKey = (requestId: string, operation = 'shop.placeOrder') => ({
    requestId,
    operation,
    scope: '',
  });
  const findRecord = async (id: ReturnType<typeof getRecordKey>): Promise<unknown> => {
    const record = await prisma.idempotencyRecord.findUnique({ where: { requestId_operation_scope: id } });
    return record && JSON.parse(record.outcome!);
  };
  const findNewestOrders = (where: object): Promise<unknown> =>
    prisma.order.findMany({ where, orderBy: { id: 'desc' }, take: PAGE_SIZE, include: { lines: true } });

  return {
    getStock: [
      () => shop.getStock(pickSku()),
      () => prisma.stockLevel.findUnique({ where: { sku_location: { sku: pickSku(), location: 'main' } } }),
    ],
    getOrder: [
      () => shop.getOrder(pickOrder().id),
      () => prisma.order.findUnique({ where: { id: pickOrder().id }, include: { lines: true } }),
    ],
    "listOrders, a customer's 10": [
      () => shop.listOrders({ customerId: pickOrder().basket.customer.id }),
      () => findNewestOrders({ customerId: pickOrder().basket.customer.id }),
    ],
    'listOrders, 50': [() => shop.listOrders(), () => findNewestOrders({})],
    'listProducts, 50': [
      () => shop.listProducts({ cursor: pickSku() }),
      () =>
        prisma.product.findMany({
          where: { sku: { gt: pickSku() } },
          orderBy: { sku: 'asc' },
          take: PAGE_SIZE,
          include: { levels: { where: { location: 'main' } } },
        }),
    ],
    "listMovements, a product's": [
      () => shop.listMovements({ sku: pickSku() }),
      () =>
        prisma.stockMovement.findMany({
          where: { sku: pickSku() },
          orderBy: { id: 'desc' },
          take: PAGE_SIZE,
        }),
    ],
    'listMovements, 50': [
      () => shop.listMovements(),
      () => prisma.stockMovement.findMany({ orderBy: { id: 'desc' }, take: PAGE_SIZE }),
    ],
    'once.get': [
      () => shop.once.get({ operation: 'shop.placeOrder', requestId: pickOrder().requestId }),
      () => findRecord(getRecordKey(pickOrder().requestId)),
    ],
    'A replay of placeOrder': [
      (({ basket, requestId } = pickOrder()) => shop.placeOrder(basket, { requestId })) as Pair[0],
      () => findRecord(getRecordKey(pickOrder().requestId)),
    ],
    'once.run': [
      (name = createRequestId()) =>
        shop.once.run({ operation: 'signUp', requestId: name, input: name }, ({ tx }) =>
          tx.account.create({ data: { name } }),
        ),
      async (name = createRequestId()) =>
        (await findRecord(getRecordKey(name, 'signUp'))) ??
        prisma.$transaction(async (tx) => {
          const outcome = JSON.stringify(await tx.account.create({ data: { name } }));
          const completion = { state: 'answered', applied: true, outcome, createdAt: new Date() };
          const data = { ...getRecordKey(name, 'signUp'), ...completion, requestHash: hashInput(name) };
          return tx.idempotencyRecord.create({ data, select: { requestId: true } });
        }),
    ],
  };
}

/** Returns each side's median latency in ms. The sides alternate every 50 calls; the first half is warm-up. */
async function comparePair(pair: Pair, callCount: number): Promise<number[]> {
  const times: number[][] = [[], []];
  for (let callIndex = -2 * callCount; callIndex < 2 * callCount; callIndex++) {
    const side = Math.floor(callIndex / 50) & 1;
    const startedAt = performance.now();
    await pair[side]!();
    if (callIndex >= 0) times[side]!.push(performance.now() - startedAt);
  }
  return times.map(getMedian);
}

void runWithClient(async (prisma, url) => {
  const rows: string[][] = [];
  for (const [name, pair] of Object.entries(await createPairs(prisma, url))) {
    const [library, plain] = await comparePair(pair, scaleCount(1000));
    rows.push([name, formatNumber(library!), formatNumber(plain!), (library! / plain!).toFixed(2)]);
  }
  printTable('Median ms for one call', ['Call', 'orderonce', 'Plain Prisma', 'orderonce / plain'], rows);
});
