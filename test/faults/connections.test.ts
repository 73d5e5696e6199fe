import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { provider, proxyTest, schema, serverTest, useDatabase } from '../support/database';
import { splitByTransaction } from './traffic';

const db = useDatabase();

/** A product with ten on hand, and a shop behind a proxy. */
async function setUpShop(client = {}, settings = {}) {
  const sku = randomUUID();
  const directShop = db.shop({ prisma: db.prisma });
  await directShop.saveProduct({ sku, name: 'Mug', priceMinor: 8900, currency: 'USD' });
  await directShop.receiveStock({ lines: [{ sku, quantity: 10 }] });
  const proxy = await db.proxy();
  const prisma = db.connect({ url: proxy.url, size: 3, ...client });
  await prisma.account.count();
  const order = { customer: { id: '42' }, lines: [{ sku, quantity: 1 }] };
  return { sku, proxy, prisma, order, shop: db.shop({ prisma, ...settings }) };
}

async function readStockState(sku) {
  const { onHand } = await db.prisma.stockLevel.findFirstOrThrow({ where: { sku } });
  const { _sum } = await db.prisma.stockMovement.aggregate({ where: { sku }, _sum: { delta: true } });
  return { orders: await db.prisma.orderLine.count({ where: { sku } }), onHand, movements: _sum.delta };
}

const ONE_ORDER = { orders: 1, onHand: 9, movements: 9 };

describe('the database commits and the reply is lost', () => {
  proxyTest('of 10 on hand, one order leaves 9, and movements that sum to 9', async () => {
    const { sku, proxy, shop, order } = await setUpShop({ plain: true });
    proxy.dropNextCommitReply();
    expect(await shop.placeOrder(order)).toMatchObject({ ok: true, replayed: true });
    expect(proxy.fired).toBe(true);
    expect(await readStockState(sku)).toEqual(ONE_ORDER);
  });

  proxyTest('a call retries through a subsequent outage', async () => {
    const onEvent = ({ type, attempt }) => type === 'retry' && attempt === 2 && proxy.restore();
    const { sku, proxy, shop, order } = await setUpShop({}, { onEvent });
    proxy.dropNextCommitReply({ stayDown: true });
    expect(await shop.placeOrder(order)).toMatchObject({ ok: true, replayed: true });
    expect(proxy.fired).toBe(true);
    expect(await readStockState(sku)).toEqual(ONE_ORDER);
  });

  proxyTest('every request of a batch gets its own stored result', async () => {
    const { sku, proxy, shop, order } = await setUpShop();
    proxy.dropNextCommitReply();
    const outcomes = await Promise.all(Array.from({ length: 12 }, () => shop.placeOrder(order)));
    expect(outcomes.map(({ ok, replayed }) => [ok, replayed]).toSorted()).toEqual([
      ...Array.from({ length: 2 }, () => [false, true]),
      ...Array.from({ length: 10 }, () => [true, true]),
    ]);
    expect(await readStockState(sku)).toEqual({ orders: 10, onHand: 0, movements: 0 });
  });
});

describe('an orphaned transaction', () => {
  // Its client never retries, so the server or the next client has to terminate it.
  proxyTest.each([
    ['silence', 'COMMIT'],
    ['half-open', 'COMMIT'],
    ['cut', 'COMMIT'],
    ['cut', /INSERT INTO \S*StockMovement/],
  ])('does not keep its locks from other clients after %s at %s', async (how, match) => {
    const { sku, proxy, shop, order } = await setUpShop(
      { silenceMs: 3000 },
      { timeoutMs: 6000, maxAttempts: 1 },
    );
    proxy.inject({ match, how });
    await expect(shop.placeOrder(order)).rejects.toMatchObject({ code: 'outcome_unknown' });
    expect(proxy.fired).toBe(true);

    expect(await db.shop({ timeoutMs: 15_000 }).placeOrder(order)).toMatchObject({ ok: true });
    expect(await readStockState(sku)).toEqual(ONE_ORDER);
  });
});

describe('on a plain adapter', () => {
  proxyTest.each([
    ['before', false],
    ['after', true],
  ])(
    'an unresponsive connection %s COMMIT ends the call by its deadline, and a retry returns the outcome',
    async (when, isCommitted) => {
      // The one connection stays checked out, so no retry reaches the server.
      const { sku, proxy, shop, order } = await setUpShop({ plain: true, size: 1 }, { timeoutMs: 3000 });
      proxy.inject({ match: 'COMMIT', when, how: 'silence' });
      const startedAt = performance.now();
      const error = await shop.placeOrder(order).catch((thrown) => thrown);
      expect(performance.now() - startedAt).toBeLessThan(4000);
      expect(error).toMatchObject({ code: 'outcome_unknown', requestId: expect.any(String) });
      expect(proxy.fired).toBe(true);

      expect((await readStockState(sku)).orders).toBe(isCommitted ? 1 : 0);

      // An attempt that was waiting for the pool may now commit first, and the outcome is then a replay.
      proxy.restore();
      const outcome = await db.shop().placeOrder(order, { requestId: error.requestId });
      expect(outcome).toMatchObject({ ok: true, replayed: isCommitted || expect.any(Boolean) });
      expect(await readStockState(sku)).toEqual(ONE_ORDER);
    },
  );

  proxyTest(
    'a signal aborts a call immediately, and a retry replays the COMMIT that was in flight',
    async () => {
      const { sku, proxy, shop, order } = await setUpShop({ plain: true });
      const commitBarrier = proxy.pause({ match: 'COMMIT' });
      const controller = new AbortController();
      const call = shop.placeOrder(order, { requestId: sku, signal: controller.signal });
      await commitBarrier.reached;
      controller.abort();
      await expect(call).rejects.toMatchObject({ code: 'outcome_unknown', requestId: sku });

      const retry = db.shop().placeOrder(order, { requestId: sku });
      commitBarrier.release();
      expect(await retry).toMatchObject({ ok: true, replayed: true });
      expect(await readStockState(sku)).toEqual(ONE_ORDER);
    },
  );
});

describe('no statement runs outside its transaction', () => {
  // One Prisma call that sends two inserts. The second is the one that could autocommit.
  const signUp = (tx, name) => tx.account.create({ data: { name, notes: { create: { text: name } } } });
  const firstInsert = { match: /^INSERT INTO \S*Account/, when: 'after' } as const;

  async function expectNothingCommitted({ sku, proxy, prisma }) {
    // The pool has one connection, so this waits until the transaction has released it.
    await prisma.account.count();
    expect(splitByTransaction(proxy.statements).escaped).toEqual([]);
    expect(await db.prisma.account.count({ where: { name: sku } })).toBe(0);
    expect(await db.prisma.note.count({ where: { text: sku } })).toBe(0);
  }

  proxyTest.each(['signal', 'deadline'])(
    'when the %s ends a call in the middle of a nested write',
    async (cause) => {
      const context = await setUpShop(
        { plain: true, size: 1 },
        cause === 'deadline' ? { timeoutMs: 3000 } : {},
      );
      const barrier = context.proxy.pause(firstInsert);
      const controller = new AbortController();
      const request = { operation: 'signUp', input: null, signal: controller.signal };
      const call = context.shop.once.run(request, async ({ tx }) => (await signUp(tx, context.sku)).id);
      await barrier.reached;
      if (cause === 'signal') controller.abort();
      await expect(call).rejects.toMatchObject({ code: 'outcome_unknown' });
      barrier.release();
      await expectNothingCommitted(context);
    },
  );

  proxyTest('when the callback throws while a nested write is running', async () => {
    const context = await setUpShop({ plain: true, size: 1 });
    const barrier = context.proxy.pause(firstInsert);
    const callbackError = new Error('callback error');
    const call = context.shop.once.run({ operation: 'signUp', input: null }, async ({ tx }) => {
      await Promise.all([
        signUp(tx, context.sku),
        barrier.reached.then(() => Promise.reject(callbackError)),
      ]).finally(() => setImmediate(barrier.release));
    });
    await expect(call).rejects.toBe(callbackError);
    await expectNothingCommitted(context);
  });
});

if (provider !== 'sqlserver') {
  serverTest(
    'with poolConfig, the pool recovers its full size after three times as many unresponsive connections',
    async () => {
      const size = 3;
      const { sku, proxy, prisma, shop, order } = await setUpShop(
        { size, silenceMs: 1500 },
        { timeoutMs: 9000 },
      );
      for (let drop = 0; drop < 3 * size; drop++) {
        proxy.dropNextCommitReply({ how: 'silence' });
        expect(await shop.placeOrder(order)).toMatchObject({ ok: true });
        expect(proxy.fired).toBe(true);
      }
      expect(await readStockState(sku)).toEqual({ orders: 9, onHand: 1, movements: 1 });

      // None of these ends until all have a connection.
      let openCount = 0;
      let resolveAllOpen;
      const allOpen = new Promise((resolve) => (resolveAllOpen = resolve));
      const holdConnection = async (tx) => {
        await tx.account.count();
        if (++openCount === size) resolveAllOpen();
        return allOpen;
      };
      await Promise.all(
        Array.from({ length: size }, () => prisma.$transaction(holdConnection, { maxWait: 5000 })),
      );
      expect(openCount).toBe(size);
    },
  );
}

proxyTest(
  'after every kind of fault, a process has no unhandled rejection and exits without process.exit()',
  async () => {
    const { sku } = await setUpShop();
    const script = join(__dirname, 'fault-process.ts');
    const args = ['--require', 'tsx/cjs', script, JSON.stringify({ url: db.url, schema, sku })];
    const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 50_000 });
    expect(stderr).toBe('');
    const { results, exitDelayMs } = JSON.parse(stdout);
    expect(results).toEqual([...Array(5).fill('ok'), 'callback error', 'outcome_unknown', 'outcome_unknown']);
    expect(exitDelayMs).toBeLessThan(5000);
  },
);
