import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { CARD, DECLINED_CARD } from '../payments/fake-stripe';
import { createStockedProduct, getStockTotals, mapRange } from '../shop/catalogue';
import { serverTest, useDatabase } from '../support/database';
import { defineCheckout } from './checkout';
import {
  ageWorkflows,
  expectPaidOnce,
  rejectWithError,
  EMPTY_REPORT,
  OUTCOME_UNKNOWN,
  useStripe,
} from './support';

const db = useDatabase();
const provider = useStripe();

async function startCaller() {
  const child = fork(require.resolve('./caller-process.ts'), [db.url], {
    execArgv: ['--require', require.resolve('tsx/cjs')],
  });
  await once(child, 'message');
  return child;
}

const CHECKPOINTS = [
  'before order',
  'in order',
  'after order',
  'in pay',
  'after pay',
  'in confirm',
  'after confirm',
];

serverTest.each(['the caller', 'resume'])(
  'after kill -9 before, in and after every step, %s ends with one order and one charge',
  async (retrier) => {
    const { fakeStripe, stripe } = provider;
    const shop = db.shop();
    const stopAt = [...CHECKPOINTS, 'after release'];
    const carts = await mapRange(stopAt.length, async (index) => ({
      sku: await createStockedProduct(shop, 5),
      quantity: 1,
      card: index < CHECKPOINTS.length ? CARD : DECLINED_CARD,
    }));
    const child = await startCaller();
    child.send({ port: fakeStripe.port, carts, stopAt });
    expect(await once(child, 'exit')).toEqual([null, 'SIGKILL']);
    expect(fakeStripe.charges).toHaveLength(4);

    const checkout = defineCheckout(shop, stripe);
    const send = (cart) => checkout.run(cart, { requestId: cart.sku });
    if (retrier === 'resume') {
      await ageWorkflows(db.prisma, 60_000);
      // The first two had committed nothing, so there is nothing to resume.
      expect(await checkout.resume()).toEqual({ ...EMPTY_REPORT, finished: carts.length - 2 });
      for (const { sku } of carts.splice(0, 2))
        expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: 0, onHand: 5 });
    }
    const declined = carts.pop()!;
    const replayed = retrier === 'resume';
    for (const cart of carts) {
      const outcome = await send(cart);
      expect(outcome).toMatchObject({
        replayed,
        value: await expectPaidOnce(db.prisma, fakeStripe, cart.sku),
      });
    }
    expect(await send(declined)).toMatchObject({ replayed, error: { code: 'declined' } });
    expect(await getStockTotals(db.prisma, declined.sku)).toMatchObject({ orders: 1, onHand: 5 });
    expect(fakeStripe.charges).toHaveLength(carts.length);
  },
  120_000,
);

serverTest(
  'duplicates from three processes get one result',
  async () => {
    const { fakeStripe } = provider;
    const shop = db.shop();
    const carts = await mapRange(6, async () => ({
      sku: await createStockedProduct(shop, 5),
      quantity: 1,
      card: CARD,
    }));
    const children = await mapRange(3, startCaller);
    // Each charge holds its key until a duplicate has found one in use.
    fakeStripe.onExecute = async () => {
      while (!fakeStripe.statusCodes.includes(409)) await delay(10);
    };
    try {
      const results = await Promise.all(
        children.map(
          async (child) => (child.send({ port: fakeStripe.port, carts }), (await once(child, 'message'))[0]),
        ),
      );
      for (const [index, { sku }] of carts.entries()) {
        const outcomes = results.map((list) => list[index]);
        const value = await expectPaidOnce(db.prisma, fakeStripe, sku);
        expect(outcomes).toMatchObject([{ value }, { value }, { value }]);
        expect(outcomes.filter(({ replayed }) => !replayed)).toHaveLength(1);
      }
      expect(fakeStripe.charges).toHaveLength(carts.length);
    } finally {
      for (const child of children) child.kill('SIGKILL');
    }
  },
  120_000,
);

serverTest(
  'a workflow that kills its process becomes a dead letter, and the others finish',
  async () => {
    const workflow = db.once().workflow('fragile', (_, step) => step.call('pay', rejectWithError));
    for (const requestId of ['poison', 'a', 'b', 'c'])
      await expect(workflow.run(null, { requestId })).rejects.toMatchObject(OUTCOME_UNKNOWN);
    const where = { name: 'fragile' };
    const exitSignals: unknown[] = [];
    while (
      exitSignals.length < 8 &&
      (await db.prisma.onceWorkflow.count({ where: { ...where, state: 'running' } }))
    ) {
      await ageWorkflows(db.prisma, 60_000, where);
      const child = fork(require.resolve('./crashing-worker.ts'), [db.url], {
        execArgv: ['--require', require.resolve('tsx/cjs')],
      });
      exitSignals.push((await once(child, 'exit'))[1]);
    }
    expect(exitSignals).toEqual([...Array(5).fill('SIGKILL'), null]);
    expect(await db.prisma.onceWorkflow.findMany({ where, orderBy: { requestId: 'asc' } })).toMatchObject([
      ...Array(3).fill({ state: 'finished' }),
      { state: 'dead', lastError: expect.stringContaining('expired 5 times') },
    ]);
  },
  120_000,
);
