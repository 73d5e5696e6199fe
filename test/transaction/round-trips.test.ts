import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { GLOBAL_SCOPE } from '../../src';
import { isAutocommit } from '../faults/traffic';
import {
  customer,
  createOrderInput,
  sql,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { openSession } from '../support/create-database';
import { provider, proxyTest, serverTest, store, useDatabase } from '../support/database';

const db = useDatabase();
const isTuned = store !== 'portable' && provider !== 'sqlserver';

async function setUpProxiedShop(settings = {}, client = {}) {
  const proxy = await db.proxy();
  // A second connection could open at any time, with statements of its own.
  const prisma = db.connect({ url: proxy.url, size: 1, ...client });
  const shop = db.shop({ prisma, ...settings });
  const sku = await createStockedProduct(shop, 100);
  const request = { requestId: randomUUID(), scope: GLOBAL_SCOPE };
  const order = getValue(await shop.placeOrder(createOrderInput(sku), request));
  await shop.once.listDeadLetters();
  /** Returns the statements that `call` sends before it resolves. */
  async function captureStatements(call) {
    const startIndex = proxy.statements.length;
    await call();
    return proxy.statements.slice(startIndex).map((statement) => statement.sql);
  }
  return { proxy, prisma, shop, sku, order, request, captureStatements };
}

if (provider !== 'sqlserver') {
  serverTest(
    'a replay waits for no lock, alone or batched with a new order, and writes nothing',
    async () => {
      const events: any[] = [];
      const { shop, sku, order, request } = await setUpProxiedShop({
        onEvent: (event) => events.push(event.type),
      });
      const other = await createStockedProduct(shop, 1);
      const lockSession = await openSession(db.url);
      await lockSession.query('BEGIN');
      await lockSession.query(sql(`SELECT * FROM "StockLevel" WHERE sku = '${sku}' FOR UPDATE`));
      try {
        const replay = () => shop.placeOrder(createOrderInput(sku), request);
        expect(await replay()).toMatchObject({ replayed: true, value: order });
        expect(await Promise.all([replay(), shop.placeOrder(createOrderInput(other))])).toMatchObject([
          { replayed: true, value: order },
          { replayed: false, ok: true },
        ]);
      } finally {
        await lockSession.close();
      }
      expect(events).not.toContain('retry');
      expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 99, moved: 99 });
    },
  );
}

proxyTest("a replay's transaction does not trigger a fault that is meant for the next COMMIT", async () => {
  const { proxy, shop, sku, request } = await setUpProxiedShop();
  await shop.placeOrder(createOrderInput(sku), request);
  proxy.dropNextCommitReply();
  expect(await shop.placeOrder(createOrderInput(sku))).toMatchObject({ ok: true, replayed: true });
});

if (isTuned && provider === 'postgresql') {
  test.each([1, 100])('an order of %i lines takes four round trips', async (count) => {
    const { shop, captureStatements } = await setUpProxiedShop();
    const lines = (await mapRange(count, () => createStockedProduct(shop, 1))).map((sku) => ({
      sku,
      quantity: 1,
    }));
    expect(
      await captureStatements(async () => getValue(await shop.placeOrder({ customer, lines }))),
    ).toHaveLength(4);
  });

  test.each(['placeOrder', 'once.run'])('a replay of %s resolves after two round trips', async (method) => {
    const { proxy, shop, sku, captureStatements } = await setUpProxiedShop();
    const requestId = randomUUID();
    const send = () =>
      method === 'placeOrder'
        ? shop.placeOrder(createOrderInput(sku), { requestId })
        : shop.once.run({ operation: 'note', input: null, requestId }, () => 1);
    const first = await send();
    const third = proxy.pause({ nth: 3 });
    const sent = await captureStatements(async () => {
      expect(await send()).toEqual({ ...first, replayed: true });
      await third.reached;
    });
    third.release();
    expect(sent).toEqual(['BEGIN', expect.any(String), 'ROLLBACK']);
  });

  test('a workflow of write, call, write takes two transactions and two statements', async () => {
    const { shop, captureStatements } = await setUpProxiedShop();
    const workflow = shop.once.workflow('three', async (_, step) => {
      await step.write('first', () => 1);
      await step.call('second', async () => 2);
      return step.write('third', () => 3);
    });
    // The first workflow of a client also reads the installation's id.
    await workflow.run(null);
    const sent = await captureStatements(async () => getValue(await workflow.run(null)));
    expect([sent.length, sent.filter(isAutocommit)]).toEqual([10, [sent[4], sent[9]]]);
  });

  test.each([
    ['records a call', 'OnceWorkflowStep', { attempts: 2, replayed: false }],
    ['finishes', 'IdempotencyRecord', { attempts: 1, replayed: true }],
  ])('a workflow survives the lost response of the statement that %s', async (_, table, expected) => {
    const { proxy, shop } = await setUpProxiedShop();
    const [name, call] = [randomUUID(), jest.fn(() => 'a "quoted"\nline')];
    const workflow = shop.once.workflow(name, async (_input, step) => {
      await step.write('first', () => 1);
      return step.call('second', call);
    });
    proxy.inject({ match: ({ sql: text }) => isAutocommit(text) && text.includes(table), when: 'after' });
    const { value, replayed } = (await workflow.run(null)) as any;
    const { id } = await db.prisma.onceWorkflow.findFirstOrThrow({ where: { name, state: 'finished' } });
    const { attempts } = await db.prisma.onceWorkflowStep.findFirstOrThrow({
      where: { workflowId: id, kind: 'call' },
    });
    expect([proxy.fired, call.mock.calls.length, value]).toEqual([true, 1, 'a "quoted"\nline']);
    expect({ attempts, replayed }).toEqual(expected);
  });

  test("a client that logs its queries logs orderonce's too", async () => {
    const { prisma, shop, sku } = await setUpProxiedShop({}, { log: [{ emit: 'event', level: 'query' }] });
    const logged: string[] = [];
    (prisma as any).$on('query', ({ query }) => logged.push(query));
    await shop.placeOrder(createOrderInput(sku));
    expect(logged).toContainEqual(expect.stringContaining('"OrderLine"'));
  });
}

if (isTuned) {
  test('each query is one statement, with no transaction', async () => {
    const { shop, sku, order, request, captureStatements } = await setUpProxiedShop();
    for (const query of [
      () => shop.getStock(sku),
      () => shop.getOrder(order.id),
      () => shop.listOrders({ customerId: customer.id }),
      () => shop.listProducts(),
      () => shop.listMovements({ sku }),
      () => shop.once.get({ operation: 'shop.placeOrder', ...request }),
    ])
      expect((await captureStatements(query)).map(isAutocommit)).toEqual([true]);
  });

  serverTest(
    'a query on an unresponsive connection succeeds, and the connection is replaced, on a pool of one',
    async () => {
      const { proxy, shop, sku } = await setUpProxiedShop({ timeoutMs: 9000 });
      proxy.inject({ match: ({ sql: text }) => isAutocommit(text), when: 'after', how: 'silence' });
      expect(await shop.getStock(sku)).toMatchObject({ onHand: 99 });
      expect(proxy.fired).toBe(true);
    },
  );

  test('with an onBegin, a query has a transaction that runs it', async () => {
    const onBegin = jest.fn();
    const { shop, sku, captureStatements } = await setUpProxiedShop({ onBegin });
    onBegin.mockClear();
    expect(await captureStatements(() => shop.getStock(sku))).toContain('BEGIN');
    expect(onBegin).toHaveBeenCalledTimes(1);
  });
}

proxyTest('an order whose client is disconnected after it has taken its locks writes nothing', async () => {
  const { proxy, prisma, shop, sku } = await setUpProxiedShop({ maxAttempts: 1 });
  const locked = proxy.pause({ match: /StockLevel/, when: 'after' });
  const placing = shop.placeOrder(createOrderInput(sku)).catch(() => undefined);
  await locked.reached;
  const disconnecting = prisma.$disconnect();
  // By then Prisma has handed its ROLLBACK to the driver.
  await nextTurn();
  locked.release();
  const [outcome] = await Promise.all([placing, disconnecting]);
  const orders = outcome?.ok ? 2 : 1;
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders, onHand: 100 - orders, moved: 100 - orders });
});
