import { join } from 'node:path';
import { startServer, type Server } from '../../scripts/server';
import { createShop, type Order, type Shop } from '../../src';
import { startFaultProxy, type FaultProxy } from '../../src/testing';
import { readMigrations } from '../../src/testing/migrations';
import { createClient, type PrismaClient } from '../support/create-client';
import { runSql } from '../support/create-database';
import { buildDirectory } from './build';
import { startSite, type Site } from './site';

export let server: Server, proxy: FaultProxy, prisma: PrismaClient, shop: Shop, site: Site;
let existingOrderIds: string[];

/** Serves the example to a file's tests, on a dedicated PostgreSQL server that they may restart. */
export function serveShop(): void {
  beforeAll(async () => {
    server = await startServer('postgresql');
    await runSql(
      server.url,
      ...readMigrations(join(buildDirectory, 'prisma/migrations')).map(({ sql }) => sql),
    );
    proxy = await startFaultProxy(server.url, { record: false });
    prisma = createClient(server.url);
    shop = createShop({ prisma, provider: 'postgresql' });
    site = await startSite([require.resolve('next/dist/bin/next'), 'start', '--hostname', '127.0.0.1'], {
      DATABASE_URL: proxy.url,
    });
    expect(await shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 500 }] })).toMatchObject({ ok: true });
  }, 180_000);

  afterAll(async () => {
    await site?.stop();
    await proxy?.stop();
    await prisma?.$disconnect();
    await server?.stop();
  });

  beforeEach(async () => {
    existingOrderIds = (await prisma.order.findMany()).map((order) => order.id);
  });

  afterEach(async () => {
    proxy.restore();
    expect(await site.closePages()).toEqual([]);
    expect(await shop.audit()).toMatchObject({ ok: true });
    const duplicatePayments = `SELECT 1 FROM "Payment" GROUP BY "orderId"
      HAVING COUNT(*) FILTER (WHERE kind = 'charge') > 1
        OR SUM(CASE kind WHEN 'charge' THEN "amountMinor" ELSE -"amountMinor" END) < 0`;
    expect(await runSql(server.url, duplicatePayments)).toEqual([]);
  });
}

export const getNewOrders = () =>
  prisma.order.findMany({ where: { id: { notIn: existingOrderIds } }, orderBy: { id: 'asc' } });

/** The quantity that each order of this test took according to the ledger, oldest first. */
export async function getOrderedQuantities(): Promise<number[]> {
  const movements = await prisma.stockMovement.findMany({ where: { kind: 'order' } });
  return (await getNewOrders()).map(({ id }) =>
    movements.filter(({ orderId }) => orderId === id).reduce((sum, { delta }) => sum - delta, 0),
  );
}

export async function getAddresses(): Promise<string[]> {
  const rows = await runSql(server.url, 'SELECT * FROM "Delivery" ORDER BY "orderId"');
  return rows.filter(({ orderId }) => !existingOrderIds.includes(orderId)).map(({ address }) => address);
}

/** The payments that the fake provider recorded for this test's orders. */
export async function getPayments(): Promise<string[]> {
  const rows = await runSql(server.url, 'SELECT * FROM "Payment" ORDER BY "orderId", kind, "amountMinor"');
  return rows
    .filter(({ orderId }) => !existingOrderIds.includes(orderId))
    .map(({ kind, amountMinor }) => `${kind} ${amountMinor}`);
}

export function dropNextWriteCommitReply(stayDown = false) {
  const writerConnections = new Set<number>();
  return proxy.inject({
    when: 'after',
    stayDown,
    match({ sql, connection }) {
      if (/\bINSERT\b/i.test(sql)) writerConnections.add(connection);
      return sql === 'COMMIT' && writerConnections.has(connection);
    },
  });
}

/** Places `count` orders of one mug through the shop's API, and returns them oldest first. */
export async function placeOrders(count: number): Promise<Order[]> {
  const orders = [];
  while (orders.length < count) {
    const placed = await shop.placeOrder({
      customer: { id: 'cleo', name: 'Cleo' },
      lines: [{ sku: 'MUG', quantity: 1 }],
    });
    if (!placed.ok) throw new Error(placed.error.message);
    orders.push(placed.value);
  }
  return orders;
}
