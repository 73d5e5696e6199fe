import { join } from 'node:path';
import { readMigrations } from '../../src/testing/migrations';
import { createBarrier } from '../shop/catalogue';
import { APPLICATION_TABLES, runSql } from '../support/create-database';
import { provider, useDatabase } from '../support/database';
import { rejectWithError, HOUR_MS, EMPTY_REPORT, OUTCOME_UNKNOWN } from '../workflow/support';
import { checkOutRelease } from './released';

const db = useDatabase({ migrate: false });
const migrations = readMigrations(join(__dirname, '../../prisma', provider, 'migrations'));

/** The idempotency key of each call that the provider has received, by request id and step. */
const keys = new Map<string, string[]>();
const getKeys = (requestId: string, step = 'pay') => keys.get(`${requestId} ${step}`) ?? [];
let respond: () => unknown = rejectWithError;
const taxCalled = createBarrier();
let oldOnce, oldCheckout, once, checkout;

const defineCheckout = (target) =>
  target.workflow('checkout', async ({ hasTax }, step) => {
    const call = (name) =>
      step.call(name, ({ idempotencyKey }) => {
        keys.getOrInsert(`${step.requestId} ${name}`, []).push(idempotencyKey);
        if (name === 'tax') taxCalled.open();
        return hasTax ? taxCalled.opened.then(respond) : respond();
      });
    const order = await step.write('order', ({ tx }) =>
      tx.account.create({ data: { name: step.requestId } }),
    );
    const quotedAt = await step.call('quote', () => new Date(5));
    const [payment] = await Promise.all([call('pay'), hasTax && call('tax')]);
    await call('ship');
    return { name: order.value.name, quotedAt, payment };
  });

const send = (workflow, requestId: string) =>
  workflow.run({ hasTax: requestId === 'parallel' }, { requestId, scope: 'ana' });
const findId = async (requestId: string) => (await once.listWorkflows({ requestId })).items[0].id;
const getValue = (requestId: string, payment = 'paid') => ({
  name: requestId,
  quotedAt: new Date(5),
  payment,
});

beforeAll(async () => {
  const { createOnce } = require(join(checkOutRelease('0.2.0'), 'src'));
  const isNew = ({ name }) => name.includes('_orderonce_') && name >= '0005';
  await runSql(db.url, ...migrations.filter((migration) => !isNew(migration)).map(({ sql }) => sql));
  await runSql(db.url, APPLICATION_TABLES[provider]);
  oldOnce = createOnce({ prisma: db.connect({ plain: true }), provider });
  oldCheckout = defineCheckout(oldOnce);
  const sendFailing = (requestId) =>
    expect(send(oldCheckout, requestId)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  for (const requestId of ['dead', 'parallel', 'cancelled']) await sendFailing(requestId);
  await db.prisma.outboxMessage.updateMany({ data: { createdAt: new Date(Date.now() - 25 * HOUR_MS) } });
  expect(await oldCheckout.resume()).toMatchObject({ dead: 3 });
  for (const requestId of ['resent', 'resumed']) await sendFailing(requestId);
  respond = () => 'paid';
  await send(oldCheckout, 'finished');

  await runSql(db.url, ...migrations.filter(isNew).map(({ sql }) => sql));
  once = db.once();
  checkout = defineCheckout(once);
}, 120_000);

test('queries see the workflows that 0.2.0 left unfinished, and migrate none', async () => {
  const { items: letters } = await once.listDeadLetters();
  expect(letters).toEqual((await oldOnce.listDeadLetters()).items);
  expect(letters[0]).toMatchObject({ workflow: { step: 'pay', idempotencyKey: getKeys('dead')[0] } });
  expect((await once.listWorkflows({ state: 'running' })).items).toMatchObject([
    { requestId: 'resumed' },
    { requestId: 'resent' },
  ]);
  expect((await once.listWorkflows({ state: 'finished' })).items).toEqual([]);
  expect((await once.getWorkflow(letters[0].id)).steps).toMatchObject([
    { name: 'order', result: { name: 'dead' } },
    { name: 'quote', result: new Date(5) },
    { name: 'pay', state: 'started' },
  ]);
  expect(await once.getStatus()).toMatchObject({ ok: false, workflows: [{ running: 2, dead: 3 }] });
  expect(await once.prune({ scope: 'ana', before: new Date(0) })).toMatchObject({ kept: 5 });
  expect(await db.prisma.onceWorkflow.count()).toBe(0);
});

test('a finished one replays, and running ones end with the keys that they began with', async () => {
  expect(await send(checkout, 'finished')).toMatchObject({ replayed: true, value: getValue('finished') });
  const outcomes = await Promise.all([send(checkout, 'resent'), send(checkout, 'resent')]);
  expect(outcomes.map(({ value }) => value)).toEqual([getValue('resent'), getValue('resent')]);
  expect(await checkout.resume()).toEqual({ ...EMPTY_REPORT, finished: 1 });
  expect(await send(oldCheckout, 'resumed')).toMatchObject({ replayed: true, value: getValue('resumed') });
  for (const requestId of ['resent', 'resumed'])
    expect([getKeys(requestId).length > 1, new Set(getKeys(requestId)).size]).toEqual([true, 1]);
});

test('a dead one repeats no call when it is retried, and can be resolved or cancelled', async () => {
  expect(await once.retryDeadLetter(await findId('dead'))).toBe(true);
  expect(await checkout.resume()).toEqual({ ...EMPTY_REPORT, dead: 1 });
  expect(await checkout.resolve(await findId('dead'), 'pay', 'resolved')).toBe(true);
  expect([(await send(checkout, 'dead')).value, getKeys('dead').length]).toEqual([
    getValue('dead', 'resolved'),
    1,
  ]);
  await once.cancelWorkflow(await findId('cancelled'), { reason: 'Refunded' });
  expect(await send(oldCheckout, 'cancelled')).toMatchObject({ error: { code: 'workflow_cancelled' } });
});

test('resolving one call gives no new deadline to another that 0.2.0 made without recording it', async () => {
  const id = await findId('parallel');
  await checkout.resolve(id, 'pay', 'paid');
  expect(await checkout.resume()).toEqual({ ...EMPTY_REPORT, dead: 1 });
  const [letter] = (await once.listDeadLetters()).items;
  expect([letter.workflow.idempotencyKey]).toEqual(getKeys('parallel', 'tax'));
  await checkout.resolve(id, 'tax', 0);
  expect(await checkout.resume()).toEqual({ ...EMPTY_REPORT, finished: 1 });
});

test.each(['0.2.0', 'this release'])(
  'a 0.2.0 process runs no step of a migrated workflow that %s began',
  async (origin) => {
    const [entered, released] = [createBarrier(), createBarrier()];
    respond = () => (entered.open(), released.opened.then(() => 'paid'));
    const first = send(origin === '0.2.0' ? oldCheckout : checkout, origin).catch((error) => error);
    await entered.opened;
    respond = rejectWithError;
    await expect(send(checkout, origin)).rejects.toMatchObject(OUTCOME_UNKNOWN);
    respond = () => 'paid';
    const lowRetryOnce = require(join(checkOutRelease('0.2.0'), 'src')).createOnce({
      prisma: oldOnce.prisma,
      provider,
      maxAttempts: 2,
    });
    await expect(send(defineCheckout(lowRetryOnce), origin)).rejects.toMatchObject(OUTCOME_UNKNOWN);
    expect(await oldCheckout.resume()).toMatchObject({ finished: 0, failed: 0 });
    expect(await send(checkout, origin)).toMatchObject({ replayed: false, value: getValue(origin) });
    released.open();
    expect(await first).toMatchObject({ replayed: true, value: getValue(origin) });
    expect([getKeys(origin).length, new Set(getKeys(origin)).size, getKeys(origin, 'ship').length]).toEqual([
      3, 1, 1,
    ]);
    expect(await db.prisma.outboxMessage.count()).toBe(0);
  },
);
