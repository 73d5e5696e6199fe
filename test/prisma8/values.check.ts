import { randomUUID } from 'node:crypto';
import { Prisma } from '../../generated/test-postgresql/client';
import { createOnce, createShop } from '../../src';
import { runSql } from '../support/create-database';
import { useDatabase } from '../support/database';
import { usePrisma8 } from './client';

const { BigNumber } = require('@prisma/orm-postgres/runtime');
const database = useDatabase();
const connect = usePrisma8(database);
const failIfCalled = (): never => {
  throw new Error('The callback of a replay must not run.');
};

test('a row with a decimal and Temporal values replays with the same classes', async () => {
  await runSql(
    database.url,
    'CREATE TABLE "Invoice" (id SERIAL PRIMARY KEY, total NUMERIC NOT NULL, "issuedAt" TIMESTAMPTZ NOT NULL, "dueOn" DATE NOT NULL)',
  );
  const once = createOnce({ prisma: connect() });
  const input = {
    total: new BigNumber('12345678901234567890.000000000000000000001'),
    issuedAt: Temporal.Instant.from('2030-01-02T03:04:05.123456Z'),
    dueOn: Temporal.PlainDate.from('2030-02-01'),
  };
  const request = { operation: 'invoice', requestId: randomUUID(), input };
  await once.run(request, ({ tx }: any) => tx.orm.public.Invoice.create(input));
  const { value, replayed }: any = await once.run(request, failIfCalled);
  expect([replayed, value.total instanceof BigNumber, value.total.eq(input.total)]).toEqual([
    true,
    true,
    true,
  ]);
  expect([value.issuedAt.equals(input.issuedAt), value.dueOn.equals(input.dueOn)]).toEqual([true, true]);

  const changed = { ...request, input: { ...input, dueOn: input.dueOn.add({ days: 1 }) } };
  expect(await once.run(changed, failIfCalled)).toMatchObject({ error: { code: 'request_mismatch' } });
});

describe('after an upgrade from Prisma 7', () => {
  test('a request replays, with its decimals as BigNumber', async () => {
    const createRequest = (price: object) => ({
      operation: 'buy',
      requestId: 'moved',
      input: { price, at: new Date(0), units: 1n },
    });
    const price = new Prisma.Decimal('-1.50e-20');
    await createOnce({ prisma: database.prisma }).run(createRequest(price), () => ({
      price,
      at: new Date(0),
    }));
    const outcome = await createOnce({ prisma: connect() }).run(
      createRequest(new BigNumber('-1.5e-20')),
      failIfCalled,
    );
    expect(outcome).toMatchObject({
      replayed: true,
      value: { price: new BigNumber('-1.5e-20'), at: new Date(0) },
    });
  });

  test('an order replays', async () => {
    const prisma7Shop = createShop({ prisma: database.prisma });
    await prisma7Shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 100, currency: 'USD' });
    await prisma7Shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 1 }] });
    const order = { customer: { id: '1' }, lines: [{ sku: 'MUG', quantity: 1 }] };
    const placed = await prisma7Shop.placeOrder(order, { requestId: 'order' });
    const replay = await createShop({ prisma: connect() }).placeOrder(order, { requestId: 'order' });
    expect(replay).toEqual({ ...placed, ok: true, replayed: true });
  });

  test('an unfinished workflow finishes, and repeats no finished step', async () => {
    const keys: string[] = [];
    const defineWorkflow = (prisma, isProviderUp: boolean) =>
      createOnce({ prisma, timeoutMs: 5000 }).workflow('signUp', async (name: string, step) => {
        await step.write('account', async ({ tx }: any) => (await tx.account.create({ data: { name } })).id);
        return step.call('pay', ({ idempotencyKey }) => {
          keys.push(idempotencyKey);
          if (!isProviderUp) throw new Error('The provider is down.');
          return 'paid';
        });
      });
    const runWorkflow = (workflow) => workflow.run('moved', { requestId: 'workflow' });
    await expect(runWorkflow(defineWorkflow(database.prisma, false))).rejects.toMatchObject({
      code: 'outcome_unknown',
    });
    // Prisma 8's `tx` has no `account`, so repeating the first step would throw.
    expect(await runWorkflow(defineWorkflow(connect(), true))).toMatchObject({ ok: true, value: 'paid' });
    expect([new Set(keys).size, await database.prisma.account.count({ where: { name: 'moved' } })]).toEqual([
      1, 1,
    ]);
  });
});
