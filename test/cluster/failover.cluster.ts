import { runSql } from '../support/create-database';
import { createTestClient, createTestShop } from './cleanup';
import { ORDER_MUG, ONE_MUG, stockMugs, ORDER_METHODS } from './mugs';
import { expectNoViolations } from './expect-no-violations';
import { startReplicatedPair } from './standby';
import { waitUntil } from '../support/until';

const SYNC_REP_WAITERS = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

/** Returns which happens first: `call` settles, or a COMMIT blocks on the standby. */
async function waitForSettledOrBlocked(call: Promise<unknown>, url: string): Promise<'settled' | 'blocked'> {
  let isSettled = false;
  const markSettled = (): boolean => (isSettled = true);
  call.then(markSettled, markSettled);
  await waitUntil(async () => isSettled || (await runSql(url, `SELECT ${SYNC_REP_WAITERS}`)).length > 0);
  return isSettled ? 'settled' : 'blocked';
}

/** An order under the id `r1` that is visible on the primary, and that the standby has not received. */
async function createUnreplicatedOrder(method: (typeof ORDER_METHODS)[number]) {
  const pair = await startReplicatedPair('sync');
  await stockMugs(createTestShop(pair.url), 10);
  await pair.disconnectStandby();
  const first = ORDER_MUG[method](createTestShop(pair.url, {}, { maxAttempts: 1 }), { requestId: 'r1' });
  expect(await waitForSettledOrBlocked(first, pair.primaryUrl)).toBe('blocked');
  await runSql(pair.primaryUrl, `SELECT pg_terminate_backend(pid, 5000) ${SYNC_REP_WAITERS}`);
  await expect(first).rejects.toMatchObject({ code: 'outcome_unknown' });

  const unreplicatedOrders = await runSql(pair.primaryUrl, 'SELECT id FROM "Order"');
  expect(unreplicatedOrders).toHaveLength(1);
  expect(await runSql(pair.standbyUrl, 'SELECT id FROM "Order"')).toEqual([]);
  return { ...pair, orderId: unreplicatedOrders[0]!.id };
}

describe('with a synchronous standby', () => {
  test('a failover under load from three processes loses and duplicates no request', async () => {
    const pair = await startReplicatedPair('sync');
    await expectNoViolations({ urls: [pair.url], disruptions: [pair.failOver] });
    expect(await createTestShop(pair.standbyUrl).audit()).toEqual({ ok: true, problems: [] });
  });

  test.each(ORDER_METHODS)('%s never replays a commit that a failover then loses', async (method) => {
    const pair = await createUnreplicatedOrder(method);
    const retry = ORDER_MUG[method](createTestShop(pair.url), { requestId: 'r1' });
    expect(await waitForSettledOrBlocked(retry, pair.primaryUrl)).toBe('blocked');

    await pair.failOver();
    const orders = createTestClient(pair.standbyUrl).order;
    const outcome = await retry;
    const [{ id }, ...others] = (await orders.findMany()) as [{ id: string }];
    expect(outcome).toMatchObject({ ok: true, replayed: false, value: { id } });
    expect(others).toEqual([]);
  });

  test('once.get never reports a commit that a failover then loses', async () => {
    const pair = await createUnreplicatedOrder('placeOrder');
    const lookup = createTestShop(pair.url).once.get({ operation: 'shop.placeOrder', requestId: 'r1' });
    expect(await waitForSettledOrBlocked(lookup, pair.primaryUrl)).toBe('blocked');
    await pair.failOver();
    expect(await lookup).toBeNull();
  });

  test.each(['tuned', 'portable'] as const)(
    'a replay returns only after the standby has the commit, with the %s store',
    async (store) => {
      const pair = await createUnreplicatedOrder('placeOrder');
      const shop = createTestShop(pair.url, {}, { store });
      // A query waits for no standby, which docs/reference/deployment.md warns of.
      expect(await shop.getOrder(pair.orderId)).not.toBeNull();
      const retry = shop.placeOrder(ONE_MUG, { requestId: 'r1' });
      expect(await waitForSettledOrBlocked(retry, pair.primaryUrl)).toBe('blocked');

      pair.reconnectStandby();
      expect(await retry).toMatchObject({ ok: true, replayed: true, value: { id: pair.orderId } });
      await pair.failOver();
      expect(await runSql(pair.standbyUrl, 'SELECT id FROM "Order"')).toEqual([{ id: pair.orderId }]);
    },
  );
});

test('an asynchronous standby loses a request atomically, so sending it again applies it once', async () => {
  const pair = await startReplicatedPair('async');
  const shop = createTestShop(pair.url);
  await stockMugs(shop, 10);
  await pair.disconnectStandby();
  expect(await shop.placeOrder(ONE_MUG, { requestId: 'r1' })).toMatchObject({ ok: true });

  await pair.failOver();
  expect(await shop.getStock('MUG')).toMatchObject({ onHand: 10 });
  expect(await shop.placeOrder(ONE_MUG, { requestId: 'r1' })).toMatchObject({ ok: true, replayed: false });
  expect(await shop.placeOrder(ONE_MUG, { requestId: 'r1' })).toMatchObject({ ok: true, replayed: true });
  expect(await createTestClient(pair.standbyUrl).order.count()).toBe(1);
  expect(await shop.audit()).toEqual({ ok: true, problems: [] });
});
