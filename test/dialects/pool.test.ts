import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { PrismaPg } from '@prisma/adapter-pg';
import { Pool } from 'pg';
import { generateClient } from '../../scripts/generate';
import { poolConfig } from '../../src';
import { watchConnection } from '../../src/dialects/connection';
import { addTag } from '../../src/dialects/statement-tag';
import { commitWork } from '../prisma/callbacks';
import { createOrderInput, createStockedProduct } from '../shop/catalogue';
import { createClient, type ClientOptions, type PrismaClient } from '../support/create-client';
import { provider, proxyTest, schema, serverTest, useDatabase } from '../support/database';
import { waitUntil } from '../support/until';

const db = useDatabase();

// These tests assert that longer waits do not time out, so they need real delays.
const silenceMs = 1000;
const LONG_WAIT_MS = 1500;

proxyTest(
  "the application's slow statement, paused transaction and waiting queries may all exceed silenceMs",
  async () => {
    const proxy = await db.proxy();
    const prisma = db.connect({ url: proxy.url, silenceMs, size: 1 });
    await prisma.account.count();
    const insertBarrier = proxy.pause({ match: /^INSERT/, when: 'after' });
    const transaction = prisma.$transaction(
      async (tx) => {
        await tx.account.create({ data: { name: 'slow' } });
        await delay(LONG_WAIT_MS);
        return tx.account.count();
      },
      { maxWait: 60_000, timeout: 60_000 },
    );
    await insertBarrier.reached;
    const waiting = Promise.all(Array.from({ length: 11 }, () => prisma.account.count()));
    await delay(LONG_WAIT_MS);
    insertBarrier.release();

    expect([await transaction, await waiting]).toEqual([1, Array(11).fill(1)]);
    expect(new Set(proxy.statements.map(({ connection }) => connection)).size).toBe(1);
  },
);

proxyTest("a session's settings are the same as without poolConfig", async () => {
  const sql =
    provider === 'postgresql'
      ? 'SELECT name, setting FROM pg_settings'
      : "SHOW SESSION VARIABLES WHERE Variable_name REGEXP 'timeout|^sql_mode|time_zone|^character_set|isolation'";
  const [configured, plain] = [false, true].map((value) => db.connect({ plain: value, size: 1, silenceMs }));
  expect(await configured.$queryRawUnsafe(sql)).toEqual(await plain.$queryRawUnsafe(sql));
});

test('poolConfig is a plain object that leaves every limit on queries to the driver', () => {
  const listKeys = (url: string) => Object.keys({ ...poolConfig(url) }).toSorted();
  expect(listKeys('postgresql://db.example')).toEqual(['host', 'max', 'ssl', 'stream', 'verify']);
  expect(listKeys('mysql://db.example')).toEqual(['connectionLimit', 'host', 'minimumIdle', 'stream']);
});

/** The fault proxy sees statements only. This relay also drops logins and pings. */
async function runThroughRelay(
  options: ClientOptions,
  callback: (prisma: PrismaClient, blockFirstConnection: () => void, sockets: Socket[]) => Promise<void>,
) {
  const target = new URL(db.url);
  const sockets: Socket[] = [];
  let isBlocked = false;
  const server = createServer((client) => {
    const isFirst = sockets.push(client.on('error', () => {})) === 1;
    const upstream = connect(Number(target.port), target.hostname).on('error', () => {});
    client.on('data', (bytes) => (isFirst && isBlocked) || upstream.write(bytes));
    client.on('close', () => upstream.destroy());
    upstream.pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const prisma = createClient(Object.assign(new URL(db.url), { host }).href, { size: 1, ...options });
  try {
    await callback(prisma, () => (isBlocked = true), sockets);
  } finally {
    await prisma.$disconnect();
    for (const socket of sockets) socket.destroy();
    server.close();
  }
}

proxyTest('a login that gets no response frees its slot in the pool', () =>
  runThroughRelay({ silenceMs }, async (prisma, blockFirstConnection, sockets) => {
    blockFirstConnection();
    // pg fails the query that opened the connection, and mariadb retries for it.
    const first = await prisma.$executeRaw`SELECT 1`.then(() => 'resolved', String);
    expect(first).toMatch(provider === 'postgresql' ? /timed out/i : 'resolved');
    expect(await prisma.$queryRaw`SELECT 'up' AS state`).toEqual([{ state: 'up' }]);
    expect(sockets[0].closed).toBe(true);
  }),
);

proxyTest("a watched connection knows the URL's schema, which only PostgreSQL has", async () => {
  const url = new URL(db.url);
  url.searchParams.set('schema', 'my staging');
  const prisma = db.connect({ url: url.href });
  const schemas: unknown[] = [];
  await watchConnection(
    (connection) => schemas.push(connection.schema),
    () => prisma.$transaction(async () => {}, { maxWait: 60_000 }),
  );
  expect(schemas).toEqual([provider === 'postgresql' ? 'my staging' : undefined]);
});

if (provider === 'postgresql') {
  // Vercel's attachDatabasePool reads `options.idleTimeoutMillis` and listens for 'release'.
  test("the application's own pg Pool takes poolConfig, and emits release for each checkout", async () => {
    const proxy = await db.proxy();
    const pool = new Pool(poolConfig(proxy.url));
    const counts = { acquire: 0, release: 0 };
    pool.on('acquire', () => counts.acquire++).on('release', () => counts.release++);
    const { PrismaClient } = require(generateClient(provider, { test: true }));
    const prisma = new PrismaClient({ adapter: new PrismaPg(pool, { schema, disposeExternalPool: true }) });
    const shop = db.shop({ prisma, timeoutMs: 6000 });
    try {
      const sku = await createStockedProduct(shop, 1);
      proxy.dropNextCommitReply({ how: 'silence' });
      expect(await shop.placeOrder(createOrderInput(sku))).toMatchObject({ ok: true, replayed: true });
      expect([proxy.fired, await db.prisma.orderLine.count({ where: { sku } })]).toEqual([true, 1]);
      // A replay resolves before the response to its ROLLBACK, which releases the connection.
      await waitUntil(async () => counts.release === counts.acquire);
      expect(pool.options.idleTimeoutMillis).toBe(10_000);
    } finally {
      await prisma.$disconnect();
    }
  });
}

if (provider === 'mysql') {
  test("the application's own logger is called with every statement", async () => {
    const logLines: string[] = [];
    const prisma = db.connect({ extra: { logger: { query: (line: string) => logLines.push(line) } } });
    const onAcquired = jest.fn();
    await watchConnection(onAcquired, () =>
      prisma.$transaction((tx) => tx.note.count(), { maxWait: 60_000 }),
    );
    await prisma.account.count();

    expect(onAcquired).toHaveBeenCalledTimes(1);
    expect(logLines.join('\n')).toMatch(/BEGIN.*Note.*COMMIT.*Account/s);
  });

  test("a connection that does not respond to the pool's ping is replaced before a transaction acquires it", () =>
    runThroughRelay({ extra: { minDelayValidation: 0 } }, async (prisma, blockFirstConnection, sockets) => {
      await prisma.note.count();
      blockFirstConnection();
      const onAcquired = jest.fn();
      await watchConnection(onAcquired, () =>
        prisma.$transaction((tx) => tx.note.count(), { maxWait: 60_000 }),
      );

      expect(onAcquired).toHaveBeenCalledTimes(1);
      expect(sockets[0].closed).toBe(true);
    }));
}

if (provider === 'postgresql') {
  test('a request succeeds after an earlier one failed because the adapter could not connect', async () => {
    const failure = new Error('The password could not be fetched.');
    let connectCount = 0;
    class FlakyAdapter extends PrismaPg {
      connect() {
        return ++connectCount === 1 ? Promise.reject(failure) : super.connect();
      }
    }
    const { PrismaClient } = require(generateClient('postgresql', { test: true }));
    const prisma = new PrismaClient({ adapter: new FlakyAdapter(poolConfig(db.url), { schema }) });
    const createAccount = ({ tx }) => tx.account.create({ data: { name: 'flaky adapter' } });
    await expect(commitWork(db.once({ prisma }), createAccount)).rejects.toBe(failure);
    await commitWork(db.once({ prisma }), createAccount).finally(() => prisma.$disconnect());
    expect(await db.prisma.account.count({ where: { name: 'flaky adapter' } })).toBe(1);
  });

  serverTest(
    'the response timeout applies to a statement that is sent as the previous one fails',
    async () => {
      const pool = new Pool(poolConfig(db.url));
      const client: any = await pool.connect();
      // pg reports the error before the server's ReadyForQuery, which is not the next statement's response.
      const next = new Promise((resolve) =>
        client.connection.once('errorMessage', () =>
          resolve(client.query(addTag('SELECT pg_sleep(10)', { responseTimeoutMs: 200 }))),
        ),
      );
      await expect(client.query('SELECT 1 / 0')).rejects.toMatchObject({ code: '22012' });
      try {
        await expect(next).rejects.toThrow('Connection terminated');
      } finally {
        client.release(true);
        await pool.end();
      }
    },
  );
}
