import { randomUUID } from 'node:crypto';
import type { Shop } from '../../src';
import type { PrismaClient } from '../support/create-client';

export interface ScenarioContext {
  /** The cell's own SKU, which is also its requestId. */
  key: string;
  /** Behind the proxy. */
  shop: Shop<PrismaClient>;
  /** These two bypass the proxy. */
  direct: Shop<PrismaClient>;
  prisma: PrismaClient;
}

/** Seeds its rows, and returns the call under test and a check that it took effect once. */
export type Scenario = (
  cell: ScenarioContext,
) => Promise<{ call(): Promise<any>; verify(result: any): Promise<void> }>;

const customer = { id: '42' };
const createProduct = (sku) => ({ sku, name: 'Mug', priceMinor: 500, currency: 'USD' });
const createLines = (sku, quantity) => [{ sku, quantity }];

function expectOk(outcome) {
  expect(outcome).toMatchObject({ ok: true });
  return outcome.value;
}

/** Receives 10 units, and orders 3 if `order` is set. Returns the order's id. */
async function seedStock({ direct, key }: ScenarioContext, order?: object): Promise<string> {
  expectOk(await direct.saveProduct(createProduct(key)));
  expectOk(await direct.receiveStock({ lines: createLines(key, 10) }));
  return order && expectOk(await direct.placeOrder({ customer, lines: createLines(key, 3), ...order })).id;
}

async function expectStockState(
  { prisma, key: sku }: ScenarioContext,
  { deltas, toShip = 0, orders = [] as object[] },
) {
  const movements = await prisma.stockMovement.findMany({ where: { sku }, orderBy: { id: 'asc' } });
  expect(movements.map(({ delta }) => delta)).toEqual(deltas);
  const mainMovements = movements.filter(({ location }) => location === 'main');
  const onHand = mainMovements.reduce((sum, { delta }) => sum + delta, 0);
  expect(await prisma.stockLevel.findFirst({ where: { sku, location: 'main' } })).toMatchObject({
    onHand,
    toShip,
  });
  expect(await prisma.orderLine.findMany({ where: { sku } })).toMatchObject(orders);
}

/** Expects one record, which holds the outcome that the caller received. */
async function expectRecord({ prisma, key }: ScenarioContext, outcome) {
  const records = await prisma.idempotencyRecord.findMany({ where: { requestId: key } });
  expect(records.map((record) => [record.applied, JSON.parse(record.outcome!)])).toEqual([
    [outcome.ok, outcome.ok ? outcome.value : outcome.error],
  ]);
}

function createCommandScenario(
  name,
  createInput: (key: string, orderId: string) => object,
  expectedState,
  seed?: (cell: ScenarioContext) => Promise<string>,
): Scenario {
  return async (cell) => {
    const input = createInput(cell.key, await (seed ?? seedStock)(cell));
    return {
      call: () => cell.shop[name](input, { requestId: cell.key }),
      async verify(outcome) {
        expectOk(outcome);
        await expectRecord(cell, outcome);
        await expectStockState(cell, expectedState);
      },
    };
  };
}

const seedPlacedOrder = (cell) => seedStock(cell, {});

async function seedFulfilledOrder(cell) {
  const orderId = await seedPlacedOrder(cell);
  expectOk(await cell.direct.fulfilOrder({ orderId }));
  return orderId;
}

export const placeOrder = createCommandScenario(
  'placeOrder',
  (sku) => ({ customer, lines: createLines(sku, 1) }),
  {
    deltas: [10, -1],
    toShip: 1,
    orders: [{ quantity: 1 }],
  },
);

export const checkout: Scenario = async (cell) => {
  const { shop, prisma, key } = cell;
  await seedStock(cell);
  return {
    call: () =>
      shop.once.run({ operation: 'checkout', input: null, requestId: key }, async (context) => {
        const order = await shop.within(context).placeOrder({ customer, lines: createLines(key, 1) });
        if (!order.ok) return context.refuse(order.error);
        await context.tx.account.createMany({ data: [{ name: key }] });
        context.enqueue('confirmation', order.value.id);
        return order.value.id;
      }),
    async verify(outcome) {
      const orderId = expectOk(outcome);
      await expectRecord(cell, outcome);
      await expectStockState(cell, { deltas: [10, -1], toShip: 1, orders: [{ orderId }] });
      expect(await prisma.account.count({ where: { name: key } })).toBe(1);
      const messages = await prisma.outboxMessage.findMany({ where: { requestId: key } });
      expect(messages).toMatchObject([{ payload: JSON.stringify(orderId) }]);
    },
  };
};

function createSignUpScenario(refuses: boolean): Scenario {
  return async (cell) => ({
    call: () =>
      cell.shop.once.run({ operation: 'signUp', input: null, requestId: cell.key }, async (context) => {
        // A unique name for each execution, so that the unique key cannot hide a duplicate.
        const data = { name: randomUUID(), notes: { create: { text: cell.key } } };
        const { id } = await context.tx.account.create({ data });
        return refuses ? context.refuse({ code: 'closed', message: 'Sign-up is closed.' }) : id;
      }),
    async verify(outcome) {
      expect(outcome).toMatchObject(refuses ? { error: { code: 'closed' } } : { ok: true });
      await expectRecord(cell, outcome);
      const notes = await cell.prisma.note.findMany({ where: { text: cell.key } });
      expect(notes).toMatchObject(refuses ? [] : [{ accountId: outcome.value }]);
    },
  });
}

export const plainRun = createSignUpScenario(false);

/** These touch only their own rows, so they can share a database. */
export const REQUESTS: Record<string, Scenario> = {
  saveProduct: async (cell) => ({
    call: () => cell.shop.saveProduct(createProduct(cell.key), { requestId: cell.key }),
    async verify(outcome) {
      await expectRecord(cell, outcome);
      expect(await cell.prisma.product.count({ where: { sku: expectOk(outcome).sku } })).toBe(1);
    },
  }),
  receiveStock: createCommandScenario('receiveStock', (sku) => ({ lines: createLines(sku, 5) }), {
    deltas: [10, 5],
  }),
  async 'placeOrder with no requestId'(cell) {
    await seedStock(cell);
    return {
      call: () => cell.shop.placeOrder({ customer, lines: createLines(cell.key, 1) }),
      verify: (outcome) =>
        expectStockState(cell, { deltas: [10, -1], toShip: 1, orders: [{ orderId: expectOk(outcome).id }] }),
    };
  },
  async confirmOrder(cell) {
    const orderId = await seedStock(cell, { holdMs: 3_600_000 });
    return {
      call: () => cell.shop.confirmOrder({ orderId }, { requestId: cell.key }),
      async verify(outcome) {
        expectOk(outcome);
        await expectRecord(cell, outcome);
        expect(await cell.prisma.order.findUnique({ where: { id: orderId } })).toMatchObject({
          status: 'placed',
        });
      },
    };
  },
  fulfilOrder: createCommandScenario(
    'fulfilOrder',
    (sku, orderId) => ({ orderId, lines: createLines(sku, 1) }),
    { deltas: [10, -3], toShip: 2, orders: [{ fulfilled: 1 }] },
    seedPlacedOrder,
  ),
  cancelOrder: createCommandScenario(
    'cancelOrder',
    (sku, orderId) => ({ orderId, lines: createLines(sku, 1) }),
    { deltas: [10, -3, 1], toShip: 2, orders: [{ cancelled: 1 }] },
    seedPlacedOrder,
  ),
  returnOrder: createCommandScenario(
    'returnOrder',
    (sku, orderId) => ({ orderId, lines: createLines(sku, 1), restock: true }),
    { deltas: [10, -3, 1], orders: [{ returned: 1 }] },
    seedFulfilledOrder,
  ),
  adjustStock: createCommandScenario('adjustStock', (sku) => ({ sku, delta: -2, reason: 'broken' }), {
    deltas: [10, -2],
  }),
  countStock: createCommandScenario('countStock', (sku) => ({ sku, counted: 7, expected: 10 }), {
    deltas: [10, -3],
  }),
  transferStock: createCommandScenario(
    'transferStock',
    (sku) => ({ lines: createLines(sku, 4), from: 'main', to: 'annex' }),
    {
      deltas: [10, -4, 4],
    },
  ),
  'once.run that refuses': createSignUpScenario(true),
  'once.run with shop.within and enqueue': checkout,
  'once.abandon': async ({ shop, prisma, key }) => ({
    call: () => shop.once.abandon({ operation: 'signUp', requestId: key }),
    async verify(outcome) {
      expect(outcome).toMatchObject({ error: { code: 'request_abandoned' } });
      const records = await prisma.idempotencyRecord.findMany({ where: { requestId: key } });
      expect(records).toMatchObject([{ state: 'abandoned' }]);
    },
  }),
  async getOrder(cell) {
    const id = await seedPlacedOrder(cell);
    return {
      call: () => cell.shop.getOrder(id),
      verify: async (order) => expect(order).toMatchObject({ id, lines: [{ sku: cell.key, quantity: 3 }] }),
    };
  },
};

async function enqueueMessage({ direct, key }: ScenarioContext) {
  const request = { operation: 'notify', input: null, requestId: key };
  expectOk(await direct.once.run(request, (context) => context.enqueue('hello', key)));
}

/** The clock is the one thing that a test cannot set through the library. */
const PAST_DATE = new Date(1e12);

/** These act on whatever is due, so each needs its own database. */
export const MAINTENANCE: Record<string, Scenario> = {
  async releaseExpired(cell) {
    const id = await seedStock(cell, { holdMs: 3_600_000 });
    await cell.prisma.order.updateMany({ where: { id }, data: { holdExpiresAt: PAST_DATE } });
    return {
      call: () => cell.shop.releaseExpired(),
      async verify({ released }) {
        expect(released).toMatchObject([{ id, status: 'cancelled' }]);
        await expectStockState(cell, { deltas: [10, -3, 3], orders: [{ cancelled: 3 }] });
      },
    };
  },
  async 'once.drainOutbox'(cell) {
    await enqueueMessage(cell);
    const payloads: unknown[] = [];
    return {
      call: () => cell.shop.once.drainOutbox(({ payload }) => payloads.push(payload), { topics: 'all' }),
      async verify(report) {
        expect([report, payloads]).toEqual([
          { delivered: 1, failed: 0, dead: 0, hasMore: false },
          [cell.key],
        ]);
        const messages = await cell.prisma.outboxMessage.findMany({ where: { requestId: cell.key } });
        expect(messages).toMatchObject([{ state: 'delivered', attempts: 1 }]);
      },
    };
  },
  async 'once.prune'(cell) {
    const { shop, prisma, key } = cell;
    const where = { requestId: key };
    await enqueueMessage(cell);
    await prisma.idempotencyRecord.updateMany({ where, data: { createdAt: PAST_DATE } });
    await prisma.outboxMessage.updateMany({ where, data: { state: 'delivered', availableAt: PAST_DATE } });
    return {
      call: () => shop.once.prune({ before: new Date(PAST_DATE.getTime() + 1) }),
      async verify() {
        const records = await prisma.idempotencyRecord.findMany({ where });
        expect(records).toMatchObject([{ state: 'pruned', applied: true, outcome: null }]);
        expect(await prisma.outboxMessage.count({ where })).toBe(0);
      },
    };
  },
};
