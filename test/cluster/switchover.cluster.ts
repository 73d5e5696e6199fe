import { join } from 'node:path';
import { startServer, type Server } from '../../scripts/server';
import { readMigrations } from '../../src/testing/migrations';
import { createDatabase, getProvider, runSql, replaceDatabaseName } from '../support/create-database';
import { createTestClient, stopAfterTest, createTestShop } from './cleanup';
import { ORDER_MUG, stockMugs, ORDER_METHODS } from './mugs';
import { startRoute } from './route';
import { waitUntil } from '../support/until';

// The address moves to the new primary. The old one stays up, read-only, and keeps its connections.
describe.each(['postgresql', 'mariadb'] as const)('a switchover on %s', (engine) => {
  let servers: Server[];
  beforeAll(async () => void (servers = await Promise.all([startServer(engine), startServer(engine)])));
  afterAll(() => Promise.all(servers.map((server) => server.stop())));

  const setReadOnly = (isReadOnly: boolean): Promise<unknown> => {
    const { url } = servers[0]!;
    if (engine === 'mariadb') return runSql(url, `SET GLOBAL read_only = ${isReadOnly}`);
    const setting = [
      'SET default_transaction_read_only = off',
      `ALTER SYSTEM SET default_transaction_read_only = ${isReadOnly}`,
    ];
    return runSql(url, ...setting, 'SELECT pg_reload_conf()').then(() =>
      waitUntil(
        async () =>
          (await runSql(url, 'SHOW transaction_read_only'))[0]!.transaction_read_only ===
          (isReadOnly ? 'on' : 'off'),
      ),
    );
  };

  /** A shop whose pool is full of connections to the old primary, which has 5 mugs. The new one has 9. */
  async function performSwitchover(plain: boolean) {
    const { url: oldUrl } = await createDatabase(servers[0]!.url);
    const name = new URL(oldUrl).pathname.slice(1);
    await runSql(servers[1]!.url, `CREATE DATABASE ${name}`);
    const newUrl = replaceDatabaseName(servers[1]!.url, name);
    const migrations = readMigrations(join(__dirname, '../../prisma', getProvider(newUrl), 'migrations'));
    await runSql(newUrl, ...migrations.map(({ sql }) => sql));
    await stockMugs(createTestShop(newUrl), 9);
    // An administrator could write to a read-only MariaDB.
    const user = `CREATE USER IF NOT EXISTS shop@'127.0.0.1'; GRANT ALL ON ${name}.* TO shop@'127.0.0.1'`;
    if (engine === 'mariadb') for (const { url } of servers) await runSql(url, user);

    const route = stopAfterTest(await startRoute(oldUrl));
    const url = engine === 'mariadb' ? route.url.replace('root@', 'shop@') : route.url;
    const prisma = createTestClient(url, { plain, size: 4 });
    const shop = createTestShop(url, {}, { prisma });
    await stockMugs(shop, 5);
    await Promise.all(Array.from({ length: 4 }, () => shop.getStock('MUG')));
    stopAfterTest({ stop: () => setReadOnly(false) });
    await setReadOnly(true);
    route.moveTo(servers[1]!.port, { keepConnections: true });
    return { shop, oldUrl, newUrl };
  }

  test.each(ORDER_METHODS.flatMap((method) => [true, false].map((plain) => [method, plain] as const)))(
    '%s reaches the new primary (plain adapter: %p)',
    async (method, plain) => {
      const { shop, oldUrl, newUrl } = await performSwitchover(plain);
      expect(await ORDER_MUG[method](shop, {})).toMatchObject({ ok: true });
      expect([
        await createTestClient(oldUrl).order.count(),
        await createTestClient(newUrl).order.count(),
      ]).toEqual([0, 1]);
    },
  );

  test("a query does not return the old primary's data", async () => {
    const { shop } = await performSwitchover(false);
    expect(await shop.getStock('MUG')).toMatchObject({ onHand: 9 });
  });

  test('a client that has only ever connected to a read-only server may read it', async () => {
    const { oldUrl } = await performSwitchover(false);
    expect(await createTestShop(oldUrl, {}, { maxAttempts: 1 }).getStock('MUG')).toMatchObject({ onHand: 5 });
  });
});
