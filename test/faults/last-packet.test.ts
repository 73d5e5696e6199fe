// PostgreSQL sends a FATAL error as it terminates a session, and a busy client reads that in one packet with the reply before it.
// The driver handles both before any promise settles. jest fails a test in which an exception goes uncaught.
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { createOrderInput, createStockedProduct } from '../shop/catalogue';
import { createClient } from '../support/create-client';
import { runSql } from '../support/create-database';
import { provider, schema, serverTest, useDatabase } from '../support/database';
import { terminateBackend } from '../support/terminate-backend';

const db = useDatabase();

async function terminateSession(upstream: Socket): Promise<boolean> {
  const [session] = await runSql(
    db.url,
    provider === 'postgresql'
      ? `SELECT pid AS id FROM pg_stat_activity WHERE client_port = ${upstream.localPort}`
      : `SELECT id FROM information_schema.processlist WHERE host LIKE '%:${upstream.localPort}'`,
  );
  // PostgreSQL lists a session only once it has logged in.
  if (!session) upstream.destroy();
  return session ? terminateBackend(db.url, Number(session.id)) : false;
}

/** Terminates the session that receives the `nth` packet from the server, and delivers that packet with all that follows it. */
async function startRelay(nth: number) {
  const target = new URL(db.url);
  const sockets: Socket[] = [];
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    for (const socket of [client, upstream]) sockets.push(socket.on('error', () => {}));
    let bufferedPackets: Buffer[] | undefined;
    client.pipe(upstream);
    upstream.on('close', () => client.end(Buffer.concat(bufferedPackets ?? [])));
    upstream.on('data', (bytes: Buffer) => {
      if (--nth === 0) [bufferedPackets, relay.termination] = [[], terminateSession(upstream)];
      if (bufferedPackets) bufferedPackets.push(bytes);
      else client.write(bytes);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const relay = {
    url: Object.assign(new URL(db.url), { host: `127.0.0.1:${(server.address() as AddressInfo).port}` }).href,
    termination: undefined as Promise<boolean> | undefined,
    /** Stops counting packets. */
    disarm: () => void (nth = Infinity),
    stop() {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
  return relay;
}

serverTest.each([
  ['opens the connection', false, false],
  ["waits behind the application's query", true, false],
  ...(provider === 'postgresql' ? [['waits on an adapter without poolConfig', true, true] as const] : []),
])(
  'an order that %s is placed once, whichever reply the termination arrives with',
  async (_, isQueued, plain) => {
    const sku = await createStockedProduct(db.shop({ prisma: db.prisma }), 1000);

    let terminatedCount = 0;
    for (let nth = 1, fired = true; fired; nth++) {
      const relay = await startRelay(nth);
      const prisma = createClient(relay.url, { schema, size: 1, plain });
      try {
        // The application's query has no retry, so it may fail.
        const query = isQueued && prisma.$executeRaw`SELECT 1`.catch(() => {});
        expect(await db.shop({ prisma }).placeOrder(createOrderInput(sku))).toMatchObject({ ok: true });
        relay.disarm();
        await query;
        fired = relay.termination !== undefined;
        if (await relay.termination) terminatedCount++;
      } finally {
        await prisma.$disconnect();
        relay.stop();
      }
      expect(await db.prisma.orderLine.count({ where: { sku } })).toBe(nth);
    }
    // At least the login, BEGIN, a write and COMMIT.
    expect(terminatedCount).toBeGreaterThanOrEqual(4);
  },
  180_000,
);
