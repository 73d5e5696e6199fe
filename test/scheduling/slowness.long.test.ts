// The durations are under test, so these need real delays.
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import {
  getOutcomeCode,
  createEventRecorder,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { provider, serverTest, useDatabase } from '../support/database';
import { createSleepSql, slowDownOrders } from './slow-sql';

const db = useDatabase();
const triggerDb = useDatabase();
const createRequest = () => ({ operation: 'report', input: null, requestId: randomUUID() });

serverTest(
  'a slow callback on a healthy connection runs once, and may use nearly all of timeoutMs',
  async () => {
    const createSlowQuery =
      (ms) =>
      ({ tx }) =>
        tx.$queryRawUnsafe(createSleepSql(ms, provider));
    const cases = {
      'a query of 11 s': [{}, {}, createSlowQuery(11_000)],
      'a query of 11 s on a plain pool of one': [{ size: 1, plain: true }, {}, createSlowQuery(11_000)],
      'a query of five sixths of the timeout': [{}, { timeoutMs: 15_000 }, createSlowQuery(12_500)],
      'a pause of five sixths of the timeout': [{ size: 1 }, { timeoutMs: 15_000 }, () => delay(12_500)],
    } as const;
    const instances = await Promise.all(
      Object.values(cases).map(async ([client, settings]) => {
        const once = db.once({ prisma: db.connect(client), ...settings });
        // A client's first call loads Prisma's query compiler, which would count against timeoutMs.
        getValue(await once.run(createRequest(), ({ tx }) => tx.account.count()));
        return once;
      }),
    );
    const results = await Promise.all(
      Object.entries(cases).map(async ([name, [, , runSlowStep]], index) => {
        const callback = jest.fn(async (context) => {
          await context.tx.account.create({ data: { name } });
          await runSlowStep(context);
        });
        const outcome = await instances[index]!.run(createRequest(), callback).catch((error) => ({ error }));
        return [
          name,
          getOutcomeCode(outcome),
          callback.mock.calls.length,
          await db.prisma.account.count({ where: { name } }),
        ];
      }),
    );
    expect(results).toEqual(Object.keys(cases).map((name) => [name, 'ok', 1, 1]));
  },
);

serverTest(
  "a request succeeds if its connection becomes unresponsive during a callback's query, also on a pool of one",
  async () => {
    await mapRange(2, async (index) => {
      const [proxy, request] = [await db.proxy(), createRequest()];
      const once = db.once({
        prisma: db.connect({ url: proxy.url, size: [10, 1][index] }),
        timeoutMs: 15_000,
      });
      const fault = proxy.inject({ match: /INSERT INTO \S*Account/, when: 'after', how: 'silence' });
      getValue(
        await once.run(request, ({ tx, requestId }) =>
          tx.account.createMany({ data: [{ name: requestId }] }),
        ),
      );
      expect([fault.fired, await db.prisma.account.count({ where: { name: request.requestId } })]).toEqual([
        true,
        1,
      ]);
    });
  },
);

serverTest('1,000 concurrent orders all succeed, although a trigger delays each by 50 ms', async () => {
  const { events, onEvent } = createEventRecorder();
  const shop = triggerDb.shop({ onEvent });
  const skus = await mapRange(50, () => createStockedProduct(shop, 20));
  await slowDownOrders(triggerDb.url, 50);

  const codes = await mapRange(1000, (index) =>
    shop.placeOrder(createOrderInput(skus[index % 50])).then(getOutcomeCode, (error) => error.code),
  );
  expect(new Set(codes)).toEqual(new Set(['ok']));
  expect(await getStockTotals(triggerDb.prisma, skus[0])).toEqual({ orders: 20, onHand: 0, moved: 0 });
  expect(events.filter((event: any) => event.reason === 'stalled')).toEqual([]);
});
