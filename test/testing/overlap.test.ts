import { startFaultProxy, startTestDatabase, type TestDatabaseOptions } from 'orderonce/testing';
import { createOnce, createShop } from '../../src';
import { createOrderInput, createStockedProduct } from '../shop/catalogue';
import { createClient, type PrismaClient } from '../support/create-client';
import { runSql } from '../support/create-database';
import { bookLastSeat, BOOKING_TABLE } from './booking';

const emitWarning = jest.spyOn(process, 'emitWarning').mockImplementation();
const countWarnings = () =>
  emitWarning.mock.calls.filter(([message]) => /overlapped/.test(`${message}`)).length;
beforeEach(() => emitWarning.mockClear());

/** Runs `work` on a new embedded database, and returns the result of `stop()`. */
async function runEmbedded(
  options: TestDatabaseOptions,
  work: (prisma: PrismaClient, proxy: Awaited<ReturnType<typeof startFaultProxy>>) => Promise<unknown>,
): Promise<void> {
  await using database = await startTestDatabase(options);
  await runSql(database.url, BOOKING_TABLE);
  await using proxy = await startFaultProxy(database.url);
  await using cleanup = new AsyncDisposableStack();
  await work(
    cleanup.adopt(createClient(proxy.url), (prisma) => prisma.$disconnect()),
    proxy,
  );
}

const raceTransactions = (prisma: PrismaClient) =>
  Promise.all([1, 2].map(() => prisma.$transaction(bookLastSeat, { maxWait: 30_000 })));

function raceRequests(prisma: PrismaClient) {
  const once = createOnce({ prisma, provider: 'postgresql' });
  return Promise.all(
    ['a', 'b'].map((requestId) =>
      once.run({ requestId, operation: 'book', input: {} }, ({ tx }) => bookLastSeat(tx)),
    ),
  );
}

test.each([raceTransactions, raceRequests])(
  'stop() rejects after a race that cannot fail: %p',
  async (race) => {
    const run = runEmbedded({}, async (prisma) => {
      await race(prisma);
      // The false negative: on a server, both transactions can book the seat.
      expect(await prisma.booking.count()).toBe(1);
    });
    await expect(run).rejects.toThrow(/^Two transactions overlapped.*serverUrl/);
    expect(countWarnings()).toBe(1);
  },
);

test('allowOverlap disables the warning and the error', async () => {
  await runEmbedded({ allowOverlap: true }, raceTransactions);
  expect(countWarnings()).toBe(0);
});

test('sequential requests, and retries that wait for an orphaned attempt, are not reported', async () => {
  await runEmbedded({}, async (prisma, proxy) => {
    const once = createOnce({ prisma, provider: 'postgresql', timeoutMs: 6000 });
    for (const how of ['close', 'reset', 'half-open'] as const) {
      const fault = proxy.inject({ match: 'COMMIT', how });
      await prisma.booking.deleteMany();
      await once.run({ requestId: how, operation: 'book', input: {} }, ({ tx }) => bookLastSeat(tx));
      expect([fault.fired, await prisma.booking.count()]).toEqual([true, 1]);
    }
  });
  expect(countWarnings()).toBe(0);
});

test("an overlap of orderonce's own transactions is a warning, not an error", async () => {
  await runEmbedded({}, async (prisma) => {
    const shops = [1, 2].map(() => createShop({ prisma, provider: 'postgresql', groupCommit: false }));
    const skus = await Promise.all(shops.map((shop) => createStockedProduct(shop, 5)));
    await Promise.all(shops.map((shop, index) => shop.placeOrder(createOrderInput(skus[index]))));
    await Promise.all(shops.map((shop) => shop.releaseExpired()));
    expect(await prisma.order.count()).toBe(2);
  });
  expect(countWarnings()).toBe(1);
});
