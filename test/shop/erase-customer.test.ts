import { randomUUID } from 'node:crypto';
import { ONCE_TABLES } from '../../src/once/runtime';
import { defineShopTables } from '../../src/shop/tables';
import { proxyTest, serverTest, useDatabase } from '../support/database';
import {
  createBarrier,
  getOutcomeCode,
  createEventRecorder,
  sql,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from './catalogue';

const db = useDatabase();
let shop;
let sku;
beforeAll(async () => {
  shop = db.shop();
  sku = await createStockedProduct(shop, 100_000);
});

/** Creates a customer whose name, email and metadata all contain one unique string. */
function createCustomer() {
  const secret = randomUUID();
  const customer = { id: randomUUID(), name: `Ana ${secret}`, email: `${secret}@example.com` };
  const lines = [{ sku, quantity: 40, metadata: { engraving: secret } }];
  return { secret, customerId: customer.id, input: { customer, lines, metadata: { address: secret } } };
}

/** Counts, for each orderonce table, the rows that contain `text` in any column. */
async function countMentions(text: string) {
  const rowCounts = {};
  for (const { name } of [...ONCE_TABLES, ...Object.values(defineShopTables())]) {
    const rows = await db.prisma.$queryRawUnsafe<object[]>(sql(`SELECT * FROM "${name}"`));
    const count = rows.filter((row) => Object.values(row).join().includes(text)).length;
    if (count > 0) rowCounts[name] = count;
  }
  return rowCounts;
}

const selectOneUnit = (orderId) => ({ orderId, lines: [{ sku, quantity: 1 }] });

test('erasure covers every table and scope, preserves totals and ids, and lets no request run again', async () => {
  const [ana, other] = [createCustomer(), createCustomer()];
  const calls: any[] = [];
  async function send(command, input, scope) {
    const options = { requestId: `${calls.length}`, scope };
    calls.push({ command, input, options, outcome: await shop[command](input, options) });
    return getValue<any>(calls.at(-1).outcome);
  }
  const { id: orderId } = await send('placeOrder', { ...ana.input, holdMs: 60_000 }, 'ana');
  await send('confirmOrder', { orderId }, 'payments');
  await send('fulfilOrder', selectOneUnit(orderId), 'warehouse');
  await send('cancelOrder', selectOneUnit(orderId), 'support');
  await send('returnOrder', { ...selectOneUnit(orderId), restock: true }, 'Support');
  getValue(await shop.placeOrder({ ...ana.input, holdMs: 1 }));
  while ((await shop.releaseExpired()).released.length === 0);
  getValue(await shop.placeOrder(other.input, { requestId: '0', scope: 'other' }));
  const [stock, order] = [await getStockTotals(db.prisma, sku), await shop.getOrder(orderId)];
  expect(await countMentions(ana.secret)).toEqual({ IdempotencyRecord: 7, Order: 2, OrderLine: 2 });

  expect(await shop.eraseCustomer({ customerId: ` ${ana.customerId}` })).toEqual({ orders: 2 });

  expect(await countMentions(ana.secret)).toEqual({});
  expect(await countMentions(other.secret)).toEqual({ IdempotencyRecord: 1, Order: 1, OrderLine: 1 });
  const applyErasure = (value) =>
    JSON.parse(JSON.stringify(value), (key, item) => {
      if (key === 'customer') return { id: item.id, name: null, email: null };
      return key === 'metadata' ? {} : item;
    });
  expect(await shop.getOrder(orderId)).toEqual(applyErasure(order));
  for (const { command, input, options, outcome } of calls) {
    expect(await shop[command](input, options)).toEqual({ ...applyErasure(outcome), replayed: true });
  }
  expect(await getStockTotals(db.prisma, sku)).toEqual(stock);
  expect(getOutcomeCode(await shop.fulfilOrder({ orderId }))).toBe('ok');
  expect(await countMentions(ana.secret)).toEqual({});
  expect(await shop.audit()).toEqual({ ok: true, problems: [] });
});

test("an order placed by once.run is erased, but not another customer's result under the same request id", async () => {
  const [ana, other, request] = [createCustomer(), createCustomer(), { requestId: 'shared' }];
  getValue(await shop.placeOrder(other.input, request));
  await shop.once.run({ operation: 'checkout', input: null, ...request }, async (context) => {
    const { id: orderId } = getValue<any>(await shop.within(context).placeOrder(ana.input));
    for (const _ of [1, 2]) getValue(await shop.within(context).fulfilOrder(selectOneUnit(orderId)));
  });
  await shop.eraseCustomer({ customerId: ana.customerId });
  expect(await countMentions(ana.secret)).toEqual({});
  expect(await countMentions(other.secret)).toMatchObject({ IdempotencyRecord: 1 });
});

test('erasure under concurrent writes leaves no copy, across more than one batch of orders', async () => {
  const { secret, customerId, input } = createCustomer();
  const orders = await mapRange(60, async () => getValue<any>(await shop.placeOrder(input)));
  const [trafficShop, started] = [db.shop(), createBarrier()];
  const erasure = { isFinished: false };
  const workers = mapRange(4, async (worker) => {
    for (let iteration = 0; !erasure.isFinished; iteration++) {
      await trafficShop.fulfilOrder(selectOneUnit(orders[(worker * 15 + iteration) % 60].id), {
        scope: `w${worker}`,
      });
      started.open();
    }
  });
  await started.opened;
  expect(await shop.eraseCustomer({ customerId }).finally(() => (erasure.isFinished = true))).toEqual({
    orders: 60,
  });
  await workers;
  expect(await countMentions(secret)).toEqual({});
  expect(await shop.audit()).toEqual({ ok: true, problems: [] });
});

serverTest('erasure waits for a command that has read the order, and erases its result too', async () => {
  const { secret, customerId, input } = createCustomer();
  const { id } = getValue<any>(await shop.placeOrder(input));
  const [read, write, { onEvent, waitForEvent }] = [createBarrier(), createBarrier(), createEventRecorder()];
  async function findMany({ args, query }) {
    read.open();
    await write.opened;
    return query(args);
  }
  const prisma: any = db.connect().$extends({ query: { orderLine: { findMany } } });
  const command = db.shop({ prisma, store: 'portable' }).fulfilOrder(selectOneUnit(id));
  await read.opened;
  const erasure = db.shop({ onEvent }).eraseCustomer({ customerId });
  await Promise.race([erasure, waitForEvent((event) => event.type === 'retry')]);
  write.open();
  expect(getValue(await command).order.customer.name).toContain(secret);
  await erasure;
  expect(await countMentions(secret)).toEqual({});
});

proxyTest('an erasure completes although its COMMIT response is lost', async () => {
  const { secret, customerId, input } = createCustomer();
  getValue(await shop.placeOrder(input));
  const proxy = await db.proxy();
  const fault = proxy.dropNextCommitReply();
  expect(await db.shop({ prisma: db.connect({ url: proxy.url }) }).eraseCustomer({ customerId })).toEqual({
    orders: 1,
  });
  expect(fault.fired).toBe(true);
  expect(await countMentions(secret)).toEqual({});
});

test('erasure restores no pruned result, and requires customerId', async () => {
  const { customerId, input } = createCustomer();
  getValue(await shop.placeOrder(input, { requestId: 'pruned' }));
  await shop.once.prune({ before: new Date(Date.now() + 1000) });
  await shop.eraseCustomer({ customerId });
  expect(getOutcomeCode(await shop.placeOrder(input, { requestId: 'pruned' }))).toBe('request_expired');
  expect(await shop.eraseCustomer({ customerId: 'nobody' })).toEqual({ orders: 0 });
  await expect(shop.eraseCustomer({ customerId: undefined })).rejects.toMatchObject({
    code: 'invalid_input',
  });
});

test("erasure covers a workflow's input and step results, and the workflow still finishes", async () => {
  const { secret, customerId, input } = createCustomer();
  const [hasStarted, mayFinish] = [createBarrier(), createBarrier()];
  const workflow = shop.once.workflow('erased-checkout', async (orderInput, step) => {
    const placed = await step.write('order', async (context) =>
      getValue(await shop.within(context).placeOrder(orderInput)),
    );
    await step.call('charge', () => (hasStarted.open(), mayFinish.opened.then(() => null)));
    return placed.value.id;
  });
  const running = workflow.run(input, { requestId: randomUUID() });
  await hasStarted.opened;
  expect(Object.keys(await countMentions(secret)).length).toBeGreaterThan(2);
  await shop.eraseCustomer({ customerId });
  const mentions = await countMentions(secret).finally(mayFinish.open);
  expect(mentions).toEqual({});
  expect(getOutcomeCode(await running)).toBe('ok');
  expect(await countMentions(secret)).toEqual({});
});

describe('the results and messages of a once.run', () => {
  const runRequest = (requestId: string, work: (context: any) => unknown, scope = 'tenant') =>
    shop.once.run({ operation: 'checkout', input: null, requestId, scope }, work);
  const readPayloads = async (requestId: string) =>
    (await db.prisma.outboxMessage.findMany({ where: { requestId }, orderBy: { id: 'asc' } })).map(
      ({ payload }) => JSON.parse(payload),
    );

  test('have the name, email and metadata erased at any path, and keep their other values', async () => {
    const { secret, customerId, input } = createCustomer();
    const { name, email } = input.customer;
    const richValues = { at: new Date(0), count: 1n, bytes: new Uint8Array([1]), price: '$5' };
    const requestId = randomUUID();
    const runCheckout = () =>
      runRequest(requestId, async (context) => {
        const order = getValue<any>(await shop.within(context).placeOrder(input));
        const row = await context.tx.order.findUnique({ where: { id: order.id } });
        for (const topic of ['delivered', 'dead', 'pending'])
          context.enqueue(topic, {
            to: email.toUpperCase(),
            text: `Dear ${name}, thanks.`,
            lines: order.lines,
            amountMinor: 5,
          });
        return { order, row, statuses: { [email]: 'sent' }, ...richValues };
      });
    const { order } = getValue<any>(await runCheckout());
    for (const state of ['delivered', 'dead'])
      await db.prisma.outboxMessage.updateMany({
        where: { requestId, topic: state },
        data: { state, lastError: `550 <${email}> is unknown` },
      });
    expect(await countMentions(secret)).toMatchObject({ IdempotencyRecord: 1, OutboxMessage: 3 });

    await shop.eraseCustomer({ customerId });

    expect(await countMentions(secret)).toEqual({});
    const erasedOrder = await shop.getOrder(order.id);
    expect(await runCheckout()).toMatchObject({
      replayed: true,
      value: { order: erasedOrder, ...richValues },
    });
    const payload = { to: null, text: 'Dear [erased], thanks.', lines: erasedOrder.lines, amountMinor: 5 };
    expect(await readPayloads(requestId)).toEqual([payload, payload, payload]);
  });

  test("are erased for one customer at a time when a request changed several customers' orders", async () => {
    const customers = [createCustomer(), createCustomer(), createCustomer()];
    const orders = await Promise.all(
      customers.map(async ({ input }) => getValue<any>(await shop.placeOrder(input))),
    );
    await runRequest(randomUUID(), (context) =>
      mapRange(3, (index) => shop.within(context).fulfilOrder(selectOneUnit(orders[index].id))),
    );
    await mapRange(2, (index) => shop.eraseCustomer({ customerId: customers[index]!.customerId }));
    const mentions = await mapRange(3, (index) => countMentions(customers[index]!.secret));
    expect(mentions).toEqual([{}, {}, { IdempotencyRecord: 2, Order: 1, OrderLine: 1 }]);
  });

  test('keep strings that only resemble the name, and the same request id in another scope', async () => {
    const [customerId, requestId] = [randomUUID(), randomUUID()];
    const result = { currency: 'USD', account: 'usd-main', greeting: 'Hello USD' };
    const input = { customer: { id: customerId, name: 'USD' }, lines: [{ sku, quantity: 1 }] };
    const runCheckout = () =>
      runRequest(requestId, async (context) => (await shop.within(context).placeOrder(input), result));
    await runCheckout();
    await runRequest(requestId, () => result, 'Tenant');
    await shop.eraseCustomer({ customerId });
    expect(getValue(await runCheckout())).toEqual({ ...result, greeting: 'Hello [erased]' });
    expect(getValue(await runRequest(requestId, () => null, 'Tenant'))).toEqual(result);
  });

  test('that only read the order are found by fullScan, on any page', async () => {
    const { secret, customerId, input } = createCustomer();
    const order = getValue<any>(await shop.placeOrder(input));
    await runRequest(
      'zz-read',
      (context) => {
        for (let index = 0; index < 600; index++) context.enqueue('filler', index);
        return null;
      },
      'filler',
    );
    await runRequest('zz-read', (context) => (context.enqueue('newsletter', input.customer.email), null));
    await runRequest('zzz-read', () => shop.getOrder(order.id));
    await shop.eraseCustomer({ customerId, fullScan: true });
    expect(await countMentions(secret)).toEqual({});
  });
});
