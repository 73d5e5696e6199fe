import { createOrderInput, createStockedProduct } from '../shop/catalogue';
import { proxyTest, useDatabase } from '../support/database';

const db = useDatabase();

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

test('queries, requests and commands finish under fake timers, which still control setTimeout', async () => {
  const callback = jest.fn();
  setTimeout(callback, 1);
  const prisma = db.connect();
  const { id } = await prisma.account.create({ data: { name: 'Ana' } });
  const outcome = await db
    .once({ prisma })
    .run({ requestId: 'read', operation: 'read', input: {} }, ({ tx }) =>
      tx.account.findUnique({ where: { id } }),
    );
  expect(outcome).toMatchObject({ ok: true, value: { name: 'Ana' } });

  const shop = db.shop({ prisma });
  const sku = await createStockedProduct(shop, 5);
  await Promise.all([1, 2, 3].map(() => shop.placeOrder(createOrderInput(sku))));
  expect(await db.prisma.orderLine.count({ where: { sku } })).toBe(3);

  expect(callback).not.toHaveBeenCalled();
  jest.advanceTimersByTime(1);
  expect(callback).toHaveBeenCalledTimes(1);
});

proxyTest.each(['close', 'silence'] as const)(
  'a COMMIT response lost by %s is recovered under fake timers',
  async (how) => {
    const proxy = await db.proxy({ latencyMs: 1 });
    const shop = db.shop({ prisma: db.connect({ url: proxy.url }), timeoutMs: 12_000 });
    const sku = await createStockedProduct(shop, 5);
    proxy.dropNextCommitReply({ how });
    expect(await shop.placeOrder(createOrderInput(sku))).toMatchObject({ ok: true, replayed: true });
    expect([proxy.fired, await db.prisma.orderLine.count({ where: { sku } })]).toEqual([true, 1]);
  },
);

test('the test kit may be loaded after the timers were faked, and a spy still records calls', async () => {
  const fakeNextTick = Object.assign(() => {}, { clock: {} });
  Object.defineProperty(process, 'nextTick', { value: fakeNextTick, writable: true, configurable: true });
  jest.isolateModules(() => require('orderonce/testing'));
  await new Promise((resolve) => process.nextTick(resolve));

  jest.useRealTimers();
  const spy = jest.spyOn(globalThis, 'setImmediate');
  await new Promise((resolve) => setImmediate(resolve));
  expect(spy).toHaveBeenCalledTimes(1);
  spy.mockRestore();
});
