// Neither Prisma Postgres nor Neon runs here. Their real adapters reach PostgreSQL through a stub.
import { neonConfig } from '@neondatabase/serverless';
import { PrismaNeon } from '@prisma/adapter-neon';
import { PrismaPostgresAdapter } from '@prisma/adapter-ppg';
import { WebSocket } from 'ws';
import { generateClient } from '../../scripts/generate';
import { diagnose } from '../../src/dialects/diagnose';
import { ORDER_MUG, ORDER_METHODS } from '../cluster/mugs';
import type { PrismaClient } from '../support/create-client';
import { serverTest, useDatabase } from '../support/database';
import { neon, ppg, startGateway } from './gateway';
import { createMugShop } from './mugs';

// adapter-ppg supports only the public schema.
const db = useDatabase({ schema: 'public' });

const HOSTS = {
  'adapter-ppg': {
    protocol: ppg,
    adapter: (address: string) =>
      new PrismaPostgresAdapter({
        transportConfig: { endpoint: `http://${address}`, username: 'u', password: 'p' },
      } as never),
  },
  'adapter-neon': {
    protocol: neon,
    adapter(address: string) {
      Object.assign(neonConfig, {
        wsProxy: () => address,
        useSecureWebSocket: false,
        pipelineConnect: false,
      });
      return new PrismaNeon({ connectionString: db.url });
    },
  },
};

describe.each(Object.entries(HOSTS))('%s', (_name, { protocol, adapter }) => {
  let proxy: Awaited<ReturnType<typeof db.proxy>>;
  let gateway: Awaited<ReturnType<typeof startGateway>>;
  let prisma: PrismaClient;

  beforeEach(async () => {
    proxy = await db.proxy();
    gateway = await startGateway(proxy.url, protocol);
    const generated = require(generateClient('postgresql', { test: true }));
    prisma = new generated.PrismaClient({ adapter: adapter(gateway.address) });
  });
  afterEach(async () => {
    await prisma.$disconnect();
    await gateway.stop();
  });

  describe.each(ORDER_METHODS)('%s', (method) => {
    test.each([
      ['after', 'BEGIN', /^BEGIN/],
      ['before', 'a write', /INSERT INTO/],
      ['before', 'COMMIT', /^COMMIT/],
      ['after', 'COMMIT', /^COMMIT/],
    ] as const)('places one order if the connection is lost %s %s', async (when, step, match) => {
      const { shop, countNewOrders } = await createMugShop(prisma, db.prisma);
      await shop.getStock('MUG');
      proxy.inject({ match, when });
      expect(await ORDER_MUG[method](shop, {})).toMatchObject({
        ok: true,
        replayed: when === 'after' && step === 'COMMIT',
      });
      expect([proxy.fired, await countNewOrders()]).toEqual([true, 1]);
    });
  });

  serverTest(
    'a duplicate that loses the race between its check and its write returns the first result',
    async () => {
      const { shop, retries } = await createMugShop(prisma, db.prisma);
      await shop.getStock('MUG');
      // A new product, so that there is no row whose lock would serialize the two.
      const product = { sku: crypto.randomUUID(), name: 'Cup', priceMinor: 100, currency: 'USD' };
      const options = { requestId: crypto.randomUUID() };
      const barrier = proxy.pause({ match: /INSERT INTO/ });
      const duplicate = shop.saveProduct(product, options);
      await barrier.reached;
      expect(await db.shop().saveProduct(product, options)).toMatchObject({ ok: true, replayed: false });
      barrier.release();
      expect(await duplicate).toMatchObject({ ok: true, replayed: true });
      expect([retries, await db.prisma.product.count({ where: { sku: product.sku } })]).toEqual([
        ['race'],
        1,
      ]);
    },
  );

  test('a reconnect that the host rejects temporarily is retried', async () => {
    const { shop, retries, countNewOrders } = await createMugShop(prisma, db.prisma);
    await shop.getStock('MUG');
    const fault = proxy.dropNextCommitReply();
    void fault.reached.then(() => gateway.refusals.push(503));
    expect(await ORDER_MUG.placeOrder(shop, {})).toMatchObject({ ok: true, replayed: true });
    expect([gateway.refusals, retries, await countNewOrders()]).toEqual([
      [],
      ['connection', 'connection'],
      1,
    ]);
  });

  // Node's own WebSocket does not expose the status of a failed handshake, so every failure is retried.
  test('a handshake that the host forbids is not retried if WebSocket is that of ws', async () => {
    using cleanup = new DisposableStack();
    cleanup.adopt(globalThis.WebSocket, (original) => Object.assign(globalThis, { WebSocket: original }));
    Object.assign(globalThis, { WebSocket });
    const { shop, retries } = await createMugShop(prisma, db.prisma);
    gateway.refusals.push(403);
    expect(await ORDER_MUG.placeOrder(shop, {}).catch(diagnose)).toBe('access');
    expect([gateway.refusals, retries]).toEqual([[], []]);
  });

  test.each([
    ['23505', 'unique'],
    ['40P01', 'conflict'],
    ['55P03', 'lock_timeout'],
    ['57014', 'statement_timeout'],
    ['25006', 'read_only'],
    ['42P01', 'schema'],
    ['08P01', 'permanent'],
    ['XX000', 'permanent'],
  ])("the server's ERROR %s is diagnosed as %s", async (state, diagnosis) => {
    const raise = `DO $$ BEGIN RAISE 'No' USING ERRCODE = '${state}'; END $$`;
    const failing = prisma.$transaction((tx) => tx.$executeRawUnsafe(raise), { maxWait: 30_000 });
    expect(await failing.catch(diagnose)).toBe(diagnosis);
  });
});
