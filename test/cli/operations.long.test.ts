// The commands that an on-call engineer uses, on one database that the tests change in order.
import { generateClient } from '../../scripts/generate';
import { NonRetryableError } from '../../src';
import { provider, schema as namespace, useDatabase } from '../support/database';
import { createProject, createSchema } from './project';

const { Decimal } = require(generateClient(provider, { test: true })).Prisma;
const db = useDatabase();
const project = createProject({ 'prisma/schema.prisma': createSchema(provider) });

beforeAll(async () => {
  project.write('.env', `DATABASE_URL="${db.url}${namespace ? `?schema=${namespace}` : ''}"`);
  await project.runOrThrow('orderonce init');
});

async function runJson(command: string) {
  const { code, stdout } = await project.orderonce(...command.split(' '), '--json');
  return { code, ...JSON.parse(stdout) };
}

test('status finds a topic that nothing handles, and exits with 1', async () => {
  await db.once().run({ operation: 'signup', input: null }, ({ enqueue }) => {
    for (const amount of [1n, 2n, 3n]) enqueue('refund', { amount });
  });
  expect(await runJson('status')).toMatchObject({
    code: 0,
    ok: true,
    topics: [{ topic: 'refund', pending: 3 }],
  });
  await db.prisma.outboxMessage.updateMany({ data: { availableAt: new Date(Date.now() - 120_000) } });
  expect(await project.orderonce('status', '--max-lag', '1m')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /topic +refund +3 +3 +\d+ s +0\n[^]*Topic "refund": 3 due[^]*Problems: 1\./,
    ),
  });
});

test('dead letters are listed, discarded, and retried by id or by topic', async () => {
  const rejectMessage = () => Promise.reject(new NonRetryableError('Card closed'));
  expect(await db.once().drainOutbox(rejectMessage, { topics: ['refund'] })).toMatchObject({ dead: 3 });
  const { items } = await runJson('dead-letters list --topic refund');
  expect(items.map(({ payload }) => payload.amount).toSorted()).toEqual(['1', '2', '3']);
  const [first, second] = items.map(({ id }) => id);
  expect(await project.runOrThrow('orderonce dead-letters --limit 1')).toMatch(
    new RegExp(`${first} +message +refund .*Card closed\\n\\n.*--cursor `),
  );

  expect(await runJson(`dead-letters retry ${first}`)).toEqual({ code: 0, ok: true, retried: 1 });
  expect(await runJson(`dead-letters discard ${first}`)).toEqual({ code: 1, ok: false, discarded: false });
  expect(await runJson(`dead-letters discard ${second}`)).toEqual({ code: 0, ok: true, discarded: true });
  expect(await runJson('dead-letters retry --topic refund')).toEqual({ code: 0, ok: true, retried: 1 });
  expect(await db.prisma.outboxMessage.findMany()).toMatchObject([
    { state: 'pending' },
    { state: 'pending' },
  ]);
});

test("a dead letter's payload has the same JSON in every command, and its causes are on one line", async () => {
  const payload = { file: Buffer.from('pdf'), price: new Decimal('1e21'), sentAt: new Date(0) };
  await db
    .once()
    .run({ operation: 'bill', input: null, requestId: 'bill-1' }, ({ enqueue }) =>
      enqueue('invoice', payload),
    );
  const error = new NonRetryableError('fetch failed', { cause: new Error('Unknown host') });
  await db.once().drainOutbox(() => Promise.reject(error), { topics: ['invoice'] });

  const expected = [
    { payload: { file: 'cGRm', price: '1000000000000000000000', sentAt: '1970-01-01T00:00:00.000Z' } },
  ];
  const { items } = await runJson('dead-letters --topic invoice');
  expect(items).toMatchObject(expected);
  expect((await runJson('show bill-1')).messages).toMatchObject(expected);
  for (const command of ['dead-letters', 'show bill-1'])
    expect(await project.runOrThrow(`orderonce ${command}`)).toContain(
      'fetch failed | Caused by: Unknown host',
    );
  await db.once().discardDeadLetter(items[0].id);
});

test("show finds an order's requests by its number or id, including those sent through shop.within", async () => {
  const shop = db.shop();
  await shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 500, currency: 'USD' });
  await shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 10 }] });
  const input = { customer: { id: 'ana' }, lines: [{ sku: 'MUG', quantity: 2 }], holdMs: 3_600_000 };
  const checkout = db.once().workflow('checkout', async (_, step) => {
    const placed = await step.write('order', async (context) => {
      const { id, number } = (await shop.within(context).placeOrder(input)).value;
      return { id, number };
    });
    await step.call('charge', ({ idempotencyKey }) => void chargeKeys.push(idempotencyKey));
    return placed.value;
  });
  const chargeKeys: string[] = [];
  const { value: order } = await checkout.run(null, { requestId: 'cart-1', scope: 'ana' });
  await shop.once.run(
    { operation: 'webhook', input: null, requestId: 'evt-1', scope: 'stripe' },
    async (context) => {
      await shop.within(context).confirmOrder({ orderId: order.id });
    },
  );
  await shop.fulfilOrder({ orderId: order.id }, { requestId: 'parcel-1' });
  await shop.placeOrder(input, { requestId: 'cart-2', scope: 'ana' });

  const output = await project.runOrThrow(`orderonce show ${order.number.toLowerCase().replaceAll('-', '')}`);
  expect(output.match(/(?<=request id: ).*/g)).toEqual(['cart-1', 'evt-1', 'parcel-1']);
  expect(output).toMatch(
    new RegExp(`checkout, finished[^]*step charge: .*idempotency key: ${chargeKeys[0]}`),
  );
  expect(output).toContain(`${order.id}: now fulfilled, number ${order.number}`);
  expect(await runJson(`show ${order.id} --scope stripe`)).toMatchObject({
    code: 0,
    records: [{ operation: 'webhook' }],
    orders: [{ id: order.id }],
    workflows: [],
  });
});

test("requests pages through one scope's requests, newest first", async () => {
  const page = await runJson('requests --scope ana --limit 1');
  expect(page).toMatchObject({ code: 0, items: [{ requestId: 'cart-2', operation: 'shop.placeOrder' }] });
  expect(await project.runOrThrow(`orderonce requests --scope ana --cursor ${page.nextCursor}`)).toMatch(
    /^TIME +REQUEST ID +OPERATION +STATE\n\S+ +cart-1 +checkout +applied\n$/,
  );
  expect(await runJson('requests --scope= --operation shop.fulfilOrder')).toMatchObject({
    items: [{ requestId: 'parcel-1' }],
  });
  expect(await runJson('requests --scope ana --cursor x')).toMatchObject({
    code: 2,
    error: expect.stringContaining('cursor'),
  });
});

test('a dead workflow is reported by status, listed, shown with its key, and cancelled', async () => {
  let chargeKey: string | undefined;
  const renewal = db.once().workflow('renewal', async (_, step) => {
    await step.write('invoice', () => ({ id: 7 }));
    await step.call('charge', ({ idempotencyKey }) => {
      chargeKey = idempotencyKey;
      throw new NonRetryableError('Account closed');
    });
  });
  await expect(renewal.run(null, { requestId: 'june', scope: 'bo' })).rejects.toMatchObject({
    code: 'outcome_unknown',
  });
  expect(await runJson('status')).toMatchObject({
    code: 1,
    problems: [{ code: 'dead_letters', name: 'renewal' }],
  });

  const { items } = await runJson('workflows list --state dead --scope bo');
  expect(items).toMatchObject([{ name: 'renewal', requestId: 'june' }]);
  const { id } = items[0];
  expect(await project.runOrThrow(`orderonce workflows show ${id}`)).toMatch(
    new RegExp(
      `renewal, dead.*Account closed.*\\n +step invoice: .*"id":7.*\\n +step charge: .*${chargeKey}`,
    ),
  );
  expect(await runJson(`workflows cancel ${id} --reason Closed`)).toMatchObject({
    code: 0,
    workflow: { state: 'cancelled', steps: [{ name: 'invoice' }, { name: 'charge' }] },
  });
  expect(await renewal.run(null, { requestId: 'june', scope: 'bo' })).toMatchObject({
    error: { code: 'workflow_cancelled' },
  });

  const [finished] = (await db.once().listWorkflows({ state: 'finished' })).items;
  expect(await runJson(`workflows cancel ${finished!.id} --reason Late`)).toMatchObject({ code: 1 });
  expect(await runJson('workflows show unknown')).toEqual({ code: 1, ok: false, workflow: null });
});
