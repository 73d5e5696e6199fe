import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { findProgram, findFreePort, startServer, type Server } from '../../scripts/server';
import { startFaultProxy } from '../../src/testing';
import { createDatabase, openSession, runSql, replaceDatabaseName } from '../support/create-database';
import { stopAfterTest, createTestShop } from './cleanup';
import { ORDER_MUG, ONE_MUG, stockMugs } from './mugs';
import { replacePort } from './route';
import { expectNoViolations } from './expect-no-violations';
import { waitUntil } from '../support/until';

let server: Server;
beforeAll(async () => void (server = await startServer('postgresql')));
afterAll(() => server.stop());

const setPassword = (url: string, password: string): string => Object.assign(new URL(url), { password }).href;

/** Starts PgBouncer in transaction mode, which resets nothing between clients. Returns its port. */
async function startPgBouncer(serverConnections: number, settings: string[] = []): Promise<number> {
  const port = await findFreePort();
  const file = join(server.dataDir, `../pgbouncer-${port}.ini`);
  const lines = [
    '[databases]',
    `* = host=127.0.0.1 port=${server.port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    `default_pool_size = ${serverConnections}`,
    'max_client_conn = 600',
    ...(process.getuid?.() === 0 ? ['user = nobody'] : []),
    ...settings,
  ];
  writeFileSync(file, lines.join('\n'));
  const child = spawn(findProgram('postgresql', 'pgbouncer'), [file], { stdio: 'ignore' });
  const exited = once(child, 'exit');
  stopAfterTest({ stop: () => (child.kill('SIGKILL'), exited) });
  await waitUntil(() => runSql(setPassword(replacePort(server.url, port), 'right'), 'SELECT 1'));
  return port;
}

test("the shop's and once.run's own tests pass on eight server connections", async () => {
  const TEST_DATABASE_URL = replacePort(server.url, await startPgBouncer(8));
  const suite = spawn('npx', ['jest', 'test/(shop|once)/.*(race|exactly-once|group-commit|run)'], {
    env: { ...process.env, TEST_DATABASE_URL },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const [report, [code]] = await Promise.all([text(suite.stderr), once(suite, 'exit')]);
  if (code !== 0) throw new Error(report);
  expect(report).toContain('test/shop/races.test.ts');
  process.stderr.write(`${/^Tests:.*/m.exec(report)}\n`);
});

test('the simulation passes with 36 client connections on six server connections', async () => {
  const { url } = await createDatabase(server.url);
  await expectNoViolations({ urls: [replacePort(url, await startPgBouncer(6))] });
});

test.each(['tuned', 'portable'] as const)(
  'the %s store leaves no setting, lock or prepared statement for the next client',
  async (store) => {
    const url = replacePort((await createDatabase(server.url)).url, await startPgBouncer(1));
    const readSessionState = (): Promise<unknown> =>
      runSql(
        url,
        `SELECT pg_backend_pid() AS pid,
           (SELECT json_object_agg(name, setting) FROM pg_settings) AS settings,
           (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory') AS locks,
           (SELECT count(*) FROM pg_prepared_statements) AS statements,
           (SELECT count(*) FROM pg_cursors) AS cursors,
           pg_my_temp_schema() AS temporary`,
      );
    const before = await readSessionState();

    const proxy = stopAfterTest(await startFaultProxy(url));
    const shop = createTestShop(proxy.url, {}, { store });
    await stockMugs(shop, 3);
    proxy.dropNextCommitReply();
    expect(await shop.placeOrder(ONE_MUG)).toMatchObject({ ok: true, replayed: true });
    await Promise.all([ORDER_MUG.placeOrder(shop, {}), ORDER_MUG['once.run'](shop, {})]);
    expect(await ORDER_MUG['once.run'](shop, {})).toMatchObject({ error: { code: 'insufficient_stock' } });
    const request = { operation: 'note', input: null, isolationLevel: 'Serializable' } as const;
    await shop.once.run(request, ({ enqueue }) => enqueue('noted', null));
    await expect(
      shop.once.run(request, async ({ tx }) => void (await tx.$executeRaw`SELECT 1 / 0`)),
    ).rejects.toThrow('division by zero');
    await shop.once.drainOutbox(() => {}, { topics: 'all' });
    await shop.once.prune({ before: new Date() });
    await Promise.all([shop.listOrders(), shop.releaseExpired(), shop.audit()]);

    // The same pid shows that this is the session that did all of the above.
    expect(await readSessionState()).toEqual(before);
  },
);

describe("PgBouncer's errors, which all have the code 08P01", () => {
  /** A stocked database behind PgBouncer, and a factory for shops that record their retry reasons. */
  async function setUpPgBouncer(serverConnections: number, settings: string[] = []) {
    const directUrl = (await createDatabase(server.url)).url;
    await stockMugs(createTestShop(directUrl), 3);
    const retries: string[] = [];
    return {
      directUrl,
      retries,
      url: replacePort(directUrl, await startPgBouncer(serverConnections, settings)),
      createPooledShop: (url: string, onRetry = () => {}) =>
        createTestShop(
          url,
          {},
          { onEvent: (event) => void (event.type === 'retry' && (retries.push(event.reason), onRetry())) },
        ),
      countOrders: async () => (await runSql(directUrl, 'SELECT id FROM "Order"')).length,
    };
  }

  test.each(['scram-sha-256', 'md5'])('a wrong password under %s fails without a retry', async (method) => {
    const users = join(server.dataDir, '../pgbouncer-users.txt');
    writeFileSync(users, '"postgres" "right"\n');
    const { url, createPooledShop, retries, countOrders } = await setUpPgBouncer(2, [
      `auth_type = ${method}`,
      `auth_file = ${users}`,
    ]);
    await expect(createPooledShop(setPassword(url, 'wrong')).placeOrder(ONE_MUG)).rejects.toThrow(
      'authentication failed',
    );
    expect(await createPooledShop(setPassword(url, 'right')).placeOrder(ONE_MUG)).toMatchObject({ ok: true });
    expect([retries, await countOrders()]).toEqual([[], 1]);
  });

  test('a wrong database fails without a retry', async () => {
    const { url, createPooledShop, retries } = await setUpPgBouncer(2);
    await expect(createPooledShop(replaceDatabaseName(url, 'shpo')).placeOrder(ONE_MUG)).rejects.toThrow(
      'does not exist',
    );
    expect(retries).toEqual([]);
  });

  test.each([
    ['max_client_conn = 2', 2],
    ['query_wait_timeout = 0.2', 1],
  ])('a pooler that is full under %s is retried', async (setting, count) => {
    const { url, createPooledShop, retries, countOrders } = await setUpPgBouncer(count, [setting]);
    // The pool's first login waits for a server connection, and query_wait_timeout applies to that too.
    await waitUntil(() => runSql(url, 'SELECT 1'));
    const others = await Promise.all(Array.from({ length: count }, () => openSession(url)));
    for (const other of others) await other.query('BEGIN');
    const shop = createPooledShop(url, () => others.splice(0).forEach((other) => void other.close()));
    expect(await shop.placeOrder(ONE_MUG)).toMatchObject({ ok: true });
    expect([retries[0], await countOrders()]).toEqual(['pool', 1]);
  });

  test('a COMMIT whose reply is lost between the server and PgBouncer takes effect once', async () => {
    const { directUrl, createPooledShop, retries, countOrders } = await setUpPgBouncer(1);
    const proxy = stopAfterTest(await startFaultProxy(directUrl));
    const port = await startPgBouncer(1, [
      '[databases]',
      `shop = host=127.0.0.1 port=${new URL(proxy.url).port} user=postgres dbname=${new URL(directUrl).pathname.slice(1)}`,
    ]);
    const shop = createPooledShop(replaceDatabaseName(replacePort(directUrl, port), 'shop'));
    await shop.getStock('MUG');
    proxy.dropNextCommitReply();
    expect(await shop.placeOrder(ONE_MUG)).toMatchObject({ ok: true, replayed: true });
    expect([proxy.fired, retries[0], await countOrders()]).toEqual([true, 'connection', 1]);
  });
});
