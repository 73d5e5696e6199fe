// An application's `$transaction` keeps its semantics inside a callback, however it is wrapped or referenced.
import { AsyncLocalStorage } from 'node:async_hooks';
import { createOrderInput, createStockedProduct, getValue } from '../shop/catalogue';
import { provider, serverTest, useDatabase } from '../support/database';
import { prisma6 } from '../support/environment';
import { commitWork, createRequest, refuseAfter, useAccounts } from './callbacks';

const db = useDatabase();
const { writeAccount, listLabels } = useAccounts(db);
const DECLINED = new Error('Declined');

const overrideMembers = (client, members) =>
  new Proxy(client, { get: (_, key) => (Object.hasOwn(members, key) ? members[key] : client[key]) });

if (!prisma6 || provider !== 'mysql') {
  test('tx.$transaction is a savepoint in any async context', async () => {
    const once = db.once();
    await commitWork(once, async ({ tx }) => {
      const fail = async (inner) => (await writeAccount(inner, 'undone'), Promise.reject(DECLINED));
      await expect(once.runOutside(() => tx.$transaction(fail))).rejects.toBe(DECLINED);
      await writeAccount(tx, 'kept');
    });
    expect(await listLabels()).toEqual(['kept']);
  });
}

test("a savepoint's tx does not deadlock when a queue calls it from the callback's context", async () => {
  await commitWork(db.once({ timeoutMs: 5000 }), ({ tx }) => {
    const runInCallback = AsyncLocalStorage.snapshot();
    return tx.$transaction((inner) => runInCallback(async () => await writeAccount(inner, 'kept')));
  });
  expect(await listLabels()).toEqual(['kept']);
});

if (!prisma6 || provider !== 'mysql') {
  test('an array $transaction sends a query again after its savepoint rolled back', async () => {
    const prisma = db.connect();
    await commitWork(db.once({ prisma }), async () => {
      const write = writeAccount(prisma, 'kept');
      await expect(prisma.$transaction([write, writeAccount(prisma, 'kept')])).rejects.toMatchObject({
        code: 'P2002',
      });
      await prisma.$transaction([write]);
    });
    expect(await listLabels()).toEqual(['kept']);
  });
}

test('a query extension may return a value synchronously', async () => {
  const base: any = db.connect();
  const prisma = base.$extends({ query: { account: { count: () => 7, findMany: () => [] } } });
  const work = async () => [await prisma.account.count(), await prisma.account.findMany()];
  expect(getValue(await db.once({ prisma }).run(createRequest(), work))).toEqual([7, []]);
});

describe.each<[string, (base: any, $transaction: Function) => any]>([
  ['an extension', (base, $transaction) => base.$extends({ client: { $transaction } })],
  ['an assignment', (base, $transaction) => Object.assign(base, { $transaction })],
  ['a proxy', (base, $transaction) => overrideMembers(base, { $transaction })],
])('a $transaction that is replaced by %s', (_, replaceTransaction) => {
  test('does not turn a refusal into an error by wrapping errors', async () => {
    const base = db.connect();
    const run = base.$transaction.bind(base);
    const wrapErrors = (work) => run(work).catch((cause) => Promise.reject(new Error('Failed', { cause })));
    await refuseAfter(db.once({ prisma: replaceTransaction(base, wrapErrors) }), ({ tx }) =>
      writeAccount(tx, 'undone'),
    );
    expect(await listLabels()).toEqual([]);
  });

  test("runs for a shop's command", async () => {
    const [base, sku] = [db.connect(), await createStockedProduct(db.shop(), 1)];
    const run = jest.fn(base.$transaction.bind(base));
    getValue(await db.shop({ prisma: replaceTransaction(base, run) }).placeOrder(createOrderInput(sku)));
    expect(run).toHaveBeenCalled();
  });

  serverTest("is rejected if it opens another client's transaction", async () => {
    const other = db.connect();
    const once = db.once({ prisma: replaceTransaction(db.connect(), (work) => other.$transaction(work)) });
    await expect(commitWork(once, ({ tx }) => writeAccount(tx, 'escaped'))).rejects.toMatchObject({
      code: 'invalid_input',
    });
    expect(await listLabels()).toEqual([]);
  });
});

describe('a filtering proxy', () => {
  const hideOrders = (client) => {
    const order = overrideMembers(client.order, { findMany: async () => [] });
    return overrideMembers(client, { order });
  };
  const placeOrder = async () =>
    getValue(await db.shop().placeOrder(createOrderInput(await createStockedProduct(db.shop(), 1)))) as any;

  test('that caches its delegates filters an extended client', async () => {
    await placeOrder();
    const shop = db.shop({ prisma: hideOrders(db.connect().$extends({})) });
    expect((await shop.listOrders({})).items).toEqual([]);
  });

  test('applies to its caller after another caller used the unfiltered client', async () => {
    await placeOrder();
    const [base, clients] = [db.connect(), new AsyncLocalStorage<any>()];
    const prisma = new Proxy({}, { get: (_, key) => (clients.getStore() ?? base)[key] });
    const shop = db.shop({ prisma });
    const readCounts = async () => [
      (await shop.listOrders({})).items.length,
      getValue(await shop.once.run(createRequest(), async ({ tx }) => (await tx.order.findMany()).length)),
    ];
    expect(await readCounts()).not.toContain(0);
    expect((await clients.run(hideOrders(base), () => shop.listOrders({}))).items).toEqual([]);
    const $transaction = (work) => base.$transaction((tx) => work(hideOrders(tx)));
    expect(await clients.run(overrideMembers(hideOrders(base), { $transaction }), readCounts)).toEqual([
      0, 0,
    ]);
  });
});

if (provider === 'postgresql') {
  test.each<[string, (client: any) => any]>([
    ['set_config', (client) => client.$executeRaw`SELECT set_config('app.bypass_rls', 'on', TRUE)`],
    ['a parameter', (client) => client.$executeRaw`SELECT set_config(${'app.bypass_rls'}, ${'on'}, TRUE)`],
    ['SET LOCAL', (client) => client.$executeRaw`SET LOCAL "app.bypass_rls" TO 'on'`],
    ['SET LOCAL ROLE', (client) => client.$executeRaw`set local role pg_monitor`],
  ])('a local setting is reset when the $transaction that set it ends: %s', async (_, changeSetting) => {
    const prisma = db.connect();
    const readSettings = () =>
      prisma.$queryRaw`SELECT current_setting('app.bypass_rls') AS bypass, current_user::text AS role`;
    const onBegin = (tx) => tx.$executeRaw`SELECT set_config('app.bypass_rls', 'off', TRUE)`;
    await commitWork(db.once({ prisma, onBegin }), async () => {
      const expected = await readSettings();
      const [, innerSettings] = await prisma.$transaction([changeSetting(prisma), readSettings()]);
      expect(innerSettings).not.toEqual(expected);
      expect(await readSettings()).toEqual(expected);
      await prisma.$transaction(async (tx) => [await changeSetting(tx), await changeSetting(tx)]);
      expect(await readSettings()).toEqual(expected);
    });
  });

  test("an extension's local setting is reset when the shop's command or query ends", async () => {
    const [base, sku]: [any, string] = [db.connect(), await createStockedProduct(db.shop(), 1)];
    const $allOperations = async ({ args, query }) =>
      (
        await base.$transaction([
          base.$executeRaw`SELECT set_config('app.bypass_rls', 'on', TRUE)`,
          query(args),
        ])
      )[1];
    const shop = db.shop({ prisma: base.$extends({ query: { $allModels: { $allOperations } } }) });
    const readSetting = async () =>
      (await base.$queryRaw`SELECT coalesce(current_setting('app.bypass_rls', TRUE), '') AS value`)[0].value;
    await commitWork(db.once({ prisma: base }), async (context) => {
      getValue(await shop.within(context).placeOrder(createOrderInput(sku)));
      const afterCommand = await readSetting();
      await shop.listOrders({});
      expect([afterCommand, await readSetting()]).toEqual(['', '']);
    });
  });
}
