import { execFileSync } from 'node:child_process';
import type { Server } from '../../scripts/server';
import { diagnose } from '../../src/dialects/diagnose';
import { startFaultProxy } from '../../src/testing';
import { createDatabase, runSql, replaceDatabaseName } from '../support/create-database';
import { createTestClient, stopAfterTest, createTestShop } from './cleanup';
import { startGalera, getStatusVariable } from './galera';
import { ORDER_MUG, ONE_MUG, stockMugs, ORDER_METHODS } from './mugs';
import { startRoute, replacePort } from './route';
import { expectNoViolations } from './expect-no-violations';
import { waitUntil } from '../support/until';

const STORES = ['tuned', 'portable'] as const;
const CASES = STORES.flatMap((store) => ORDER_METHODS.map((method) => [method, store] as const));
// No pool settings and no session variables: these tests must pass without them.
const PLAIN = { plain: true };

let nodes: Server[] = [];
/** This test's database, on each node. */
let urls: [string, string, string];

beforeAll(async () => void (nodes = await startGalera(3)));
afterAll(() => Promise.all(nodes.map((node) => node.stop())));
beforeEach(async () => {
  const { url } = await createDatabase(nodes[0]!.url);
  urls = nodes.map(({ port }) => `${replacePort(url, port)}?useTextProtocol=true`) as typeof urls;
  // A login does not wait for its node to catch up, so it cannot name the new database yet.
  const read = `SELECT 1 FROM ${new URL(url).pathname.slice(1)}.Product`;
  for (const nodeUrl of urls) await runSql(addSyncWait(replaceDatabaseName(nodeUrl, 'mysql')), read);
});

/** The same URL, for a session that waits until its node has applied what the cluster has committed. */
const addSyncWait = (url: string): string => `${url}&sessionVariables={"wsrep_sync_wait":1}`;

const createNodeShops = (store: (typeof STORES)[number]) =>
  urls.map((url) => createTestShop(url, PLAIN, { store }));

async function countConflicts(): Promise<number> {
  const names = ['wsrep_local_cert_failures', 'wsrep_local_bf_aborts'];
  const counts = await Promise.all(
    nodes.flatMap((node) => names.map((name) => getStatusVariable(node, name))),
  );
  return counts.reduce((sum, count) => sum + Number(count), 0);
}

/**
 * Stops the second node from applying the others' commits, and leaves it otherwise working: its applier runs a
 * trigger, which no other node has, that loops while a variable of that node is set.
 */
async function pauseSecondApplier() {
  const url = urls[1];
  await runSql(
    url,
    'SET wsrep_on = OFF; SET GLOBAL slave_run_triggers_for_rbr = YES, GLOBAL long_query_time = 99',
    `CREATE TRIGGER hold AFTER INSERT ON Account FOR EACH ROW
       WHILE @@global.long_query_time = 99 DO DO SLEEP(0.01); END WHILE`,
  );
  await runSql(urls[0], "INSERT INTO Account (name) VALUES ('hold')");
  const { stop } = stopAfterTest({ stop: () => runSql(url, 'SET GLOBAL long_query_time = DEFAULT') });
  const blockedQuery = `SELECT 1 FROM information_schema.processlist
    WHERE db = DATABASE() AND user = 'root' AND id <> CONNECTION_ID() AND command <> 'Sleep' AND time_ms > 300`;
  return {
    /** Resumes the applier when `call` has settled or is blocked on the node. */
    async resumeAfterBlocked<Result>(call: Promise<Result>): Promise<Result> {
      let isSettled = false;
      const markSettled = (): boolean => (isSettled = true);
      call.then(markSettled, markSettled);
      await waitUntil(async () => isSettled || (await runSql(url, blockedQuery)).length > 0);
      await stop();
      return call;
    },
  };
}

test('the nodes listen only on loopback', () => {
  const pids = nodes.map(({ pid }) => pid).join(',');
  const listening = execFileSync('lsof', ['-nP', '-a', '-p', pids, '-iTCP', '-sTCP:LISTEN', '-Fn']);
  const hosts = [...String(listening).matchAll(/^n(.*):\d+$/gm)].map(([, host]) => host);
  expect(hosts).toEqual(Array(6).fill('127.0.0.1'));
});

describe('prepared statements', () => {
  const removeTextProtocol = (url: string): string => url.replace('?useTextProtocol=true', '');

  /** Makes the first node abort a transaction on the second. Returns whether its client got the error. */
  async function isAbortReported(prisma: ReturnType<typeof createTestClient>): Promise<boolean> {
    // The longer a statement takes to prepare, the more likely the abort is to arrive during the prepare.
    const slowQuery = `SELECT @@in_transaction AS open, 0 IN (${Array.from({ length: 5000 }, (_, n) => n)})`;
    let abort: Promise<unknown> | undefined;
    const victim = prisma.$transaction(
      async (tx) => {
        await tx.$queryRaw`SELECT 1 FROM Product FOR UPDATE`;
        abort = runSql(urls[0], 'UPDATE Product SET priceMinor = priceMinor + 1');
        while (Number((await tx.$queryRawUnsafe<{ open: unknown }[]>(slowQuery))[0]!.open));
      },
      { maxWait: 60_000, timeout: 60_000 },
    );
    return victim
      .then(
        () => false,
        (error) => diagnose(error) === 'conflict' || Promise.reject(error),
      )
      .finally(() => abort);
  }

  test('can lose the error of an aborted transaction, which the text protocol does not', async () => {
    await stockMugs(createTestShop(urls[1]), 0);
    // Until the first node has the product, its UPDATE would abort nothing.
    await runSql(addSyncWait(urls[0]), 'SELECT 1 FROM Product');
    const [text, binary] = [createTestClient(urls[1]), createTestClient(removeTextProtocol(urls[1]))];
    await waitUntil(async () => !(await isAbortReported(binary)));
    for (let n = 0; n < 40; n++) expect(await isAbortReported(text)).toBe(true);
  });

  test('are refused before anything is written, with an error that names the fix', async () => {
    const shop = createTestShop(removeTextProtocol(urls[0]), PLAIN);
    for (const call of [stockMugs(shop, 1), ORDER_MUG['once.run'](shop, {}), shop.getStock('MUG')].map((p) =>
      p.catch((error) => error),
    )) {
      expect(await call).toMatchObject({
        code: 'invalid_input',
        message: expect.stringContaining('useTextProtocol: true'),
      });
    }
    expect(await createTestClient(urls[0]).idempotencyRecord.count()).toBe(0);
  });
});

describe('on a lagging node', () => {
  test.each(
    CASES.flatMap((testCase) => [true, false].map((storeRefusal) => [...testCase, storeRefusal] as const)),
  )(
    '%s is not refused from a stale read (%s store, storeRefusal %s)',
    async (method, store, storeRefusal) => {
      const [currentShop, laggingShop] = createNodeShops(store);
      await stockMugs(currentShop!, 0);
      // Half of the cases hit the lag in their first transaction, and half in a later one.
      if (storeRefusal) await laggingShop!.getStock('MUG');
      else await runSql(addSyncWait(urls[1]), 'SELECT 1 FROM Product');
      const lag = await pauseSecondApplier();
      await currentShop!.receiveStock({ lines: ONE_MUG.lines });
      expect(await runSql(urls[1], 'SELECT 1 FROM StockLevel')).toHaveLength(0);

      expect(await lag.resumeAfterBlocked(ORDER_MUG[method](laggingShop!, { storeRefusal }))).toMatchObject({
        ok: true,
      });
      expect(await createTestClient(addSyncWait(urls[2]), PLAIN).order.count()).toBe(1);
    },
  );

  test('queries and once.get see what another node has acknowledged', async () => {
    const [currentShop, laggingShop] = createNodeShops('tuned');
    const lag = await pauseSecondApplier();
    await stockMugs(currentShop!, 10);
    await currentShop!.placeOrder(ONE_MUG, { requestId: 'r1' });
    expect(await runSql(urls[1], 'SELECT 1 FROM Product')).toHaveLength(0);

    const reads = Promise.all([
      laggingShop!.getStock('MUG'),
      laggingShop!.listOrders(),
      laggingShop!.once.get({ operation: 'shop.placeOrder', requestId: 'r1' }),
    ]);
    expect(await lag.resumeAfterBlocked(reads)).toMatchObject([{ onHand: 9 }, { items: [{}] }, { ok: true }]);
  });
});

test('waiting for the cluster keeps the isolation level and leaves nothing in the session', async () => {
  const prisma = createTestClient(urls[0], { plain: true, size: 1 });
  const { once } = createTestShop(urls[0], PLAIN, { prisma });
  const countPhantomRows = (isolationLevel: 'ReadCommitted' | 'RepeatableRead') =>
    once.run({ operation: 'look', input: null, isolationLevel }, async ({ tx }) => {
      const before = await tx.account.count();
      await runSql(urls[0], `INSERT INTO Account (name) VALUES ('${isolationLevel}')`);
      return (await tx.account.count()) - before;
    });
  expect(await countPhantomRows('ReadCommitted')).toMatchObject({ value: 1 });
  expect(await countPhantomRows('RepeatableRead')).toMatchObject({ value: 0 });
  const [session] = await prisma.$queryRaw<object[]>`SELECT @@wsrep_sync_wait a, @@in_transaction b`;
  expect(Object.values(session!).map(Number)).toEqual([0, 0]);
});

test('a refusal that is not stored keeps its locks until the transaction ends', async () => {
  const proxy = stopAfterTest(await startFaultProxy(urls[0]));
  const shop = createTestShop(proxy.url, PLAIN);
  await stockMugs(shop, 0);
  proxy.statements.length = 0;
  expect(await shop.placeOrder(ONE_MUG, { storeRefusal: false })).toMatchObject({ ok: false });
  expect(proxy.statements.filter(({ sql }) => sql.includes('CHAIN'))).toHaveLength(1);
});

test('the retry after an orphan is still atomic', async () => {
  const proxy = stopAfterTest(await startFaultProxy(urls[0]));
  const { once } = createTestShop(proxy.url, PLAIN);
  const orphan = proxy.inject({ match: /INSERT INTO .*Account/, when: 'after', how: 'half-open' });
  const outcome = await once.run({ operation: 'open', input: null }, async ({ tx, refuse }) => {
    await tx.account.createMany({ data: [{ name: 'Ana' }] });
    return refuse({ code: 'declined', message: 'No.' });
  });
  expect(orphan.fired).toBe(true);
  expect(await createTestClient(urls[0]).account.count()).toBe(0);
  expect(outcome).toMatchObject({ error: { code: 'declined' } });
});

test.each(CASES)('one id sent to three nodes makes one order (%s, %s store)', async (method, store) => {
  const shops = createNodeShops(store);
  // Stock is exact, so an undetected duplicate would be refused with insufficient_stock.
  await stockMugs(shops[0]!, 15);
  const before = await countConflicts();
  for (let n = 0; n < 15; n++) {
    const outcomes = await Promise.all(shops.map((shop) => ORDER_MUG[method](shop, { requestId: `r${n}` })));
    const [first, ...others] = outcomes.filter(({ replayed }) => !replayed);
    expect([first?.ok, others]).toEqual([true, []]);
    for (const outcome of outcomes) expect({ ...outcome, replayed: false }).toEqual(first);
  }
  expect(await countConflicts()).toBeGreaterThan(before);
  expect(await createTestClient(addSyncWait(urls[2]), PLAIN).order.count()).toBe(15);
});

test.each(CASES)('a hot product sells out and is not oversold (%s, %s store)', async (method, store) => {
  const shops = createNodeShops(store);
  await stockMugs(shops[0]!, 60);
  const before = await countConflicts();
  const outcomeCodes: string[] = [];
  const placeOrders = async (shop: (typeof shops)[number]): Promise<void> => {
    for (let n = 0; n < 10; n++) {
      const outcome = await ORDER_MUG[method](shop, {});
      outcomeCodes.push(outcome.ok ? 'ok' : outcome.error.code);
    }
  };
  await Promise.all([...shops, ...shops, ...shops].map(placeOrders));

  expect(await countConflicts()).toBeGreaterThan(before);
  expect(outcomeCodes.toSorted()).toEqual([...Array(30).fill('insufficient_stock'), ...Array(60).fill('ok')]);
  // Each node numbers its own movements, and the ledger must still be in commit order.
  const ledger = await createTestClient(addSyncWait(urls[1]), PLAIN).stockMovement.findMany({
    orderBy: { id: 'asc' },
  });
  expect(ledger.map(({ onHandAfter }) => onHandAfter)).toEqual(Array.from({ length: 61 }, (_, n) => 60 - n));
  for (const shop of shops) expect(await shop.audit()).toEqual({ ok: true, problems: [] });
});

test('a node that is partitioned from the cluster returns no result, and the retry reaches another', async () => {
  const route = stopAfterTest(await startRoute(urls[2]));
  const retryReasons: string[] = [];
  const shop = createTestShop(route.url, PLAIN, {
    onEvent: (event) => event.type === 'retry' && retryReasons.push(event.reason),
  });
  await stockMugs(shop, 0);
  const isolate = (flag: number) =>
    runSql(nodes[2]!.url, `SET GLOBAL wsrep_provider_options = 'gmcast.isolate=${flag}'`);
  await isolate(1);
  try {
    await waitUntil(async () => (await getStatusVariable(nodes[2]!, 'wsrep_ready')) === 'OFF');
    await createTestShop(urls[0]).receiveStock({ lines: ONE_MUG.lines });
    const order = shop.placeOrder(ONE_MUG, { storeRefusal: false });
    await Promise.race([order, waitUntil(async () => retryReasons.length > 1)]);
    route.moveTo(nodes[0]!.port);
    expect(await order).toMatchObject({ ok: true });
  } finally {
    await isolate(0);
    await waitUntil(
      async () => (await getStatusVariable(nodes[2]!, 'wsrep_local_state_comment')) === 'Synced',
    );
  }
});

test('writing through all nodes while one is killed and one shuts down loses nothing', async () => {
  const routes = await Promise.all(urls.map(async (url) => stopAfterTest(await startRoute(url))));
  async function killNode(): Promise<void> {
    await nodes[2]!.crash();
    routes[2]!.moveTo(nodes[0]!.port);
    await waitUntil(async () => (await getStatusVariable(nodes[0]!, 'wsrep_cluster_size')) === '2');
  }
  async function shutDownNode(): Promise<void> {
    process.kill(nodes[1]!.pid, 'SIGTERM');
    await waitUntil(async () => (await getStatusVariable(nodes[0]!, 'wsrep_cluster_size')) === '1');
    routes[1]!.moveTo(nodes[0]!.port);
  }
  await expectNoViolations({
    urls: routes.map(({ url }) => url),
    disruptions: [killNode, shutDownNode],
    checkUrl: () => addSyncWait(urls[0]),
  });
  expect(await createTestShop(urls[0]).audit()).toEqual({ ok: true, problems: [] });
});
