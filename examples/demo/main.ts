import { PrismaPg } from '@prisma/adapter-pg';
import type { PrismaClient } from '../../generated/postgresql/client';
import { generateClient } from '../../scripts/generate';
import { createShop, poolConfig, type Outcome, type Refusal } from '../../src';
import { startFaultProxy, startTestDatabase, type FaultProxy } from '../../src/testing';
import { DATA_DIR } from './database';
import { orderWithPlainRetry } from './plain-retry';

/** `prisma` connects through `proxy`. `observer` connects directly, and only counts rows. */
async function runDemo(prisma: PrismaClient, proxy: FaultProxy, observer: PrismaClient): Promise<void> {
  const shop = createShop({ prisma, provider: 'postgresql' });

  async function reportStep(step: string, sku: string, result: string): Promise<void> {
    const orderCount = await observer.order.count({ where: { lines: { some: { sku } } } });
    const { onHand } = await observer.stockLevel.findFirstOrThrow({ where: { sku } });
    printRow(step, orderCount, onHand, result);
  }

  async function runWithLostCommitReply<Result>(call: () => Promise<Result>): Promise<Result> {
    proxy.dropNextCommitReply();
    const result = await call();
    if (!proxy.fired) throw new Error('The proxy received no COMMIT, so the fault did not fire.');
    return result;
  }

  for (const [sku, name] of Object.entries({ CUP: 'Cup', MUG: 'Mug' })) {
    await shop.saveProduct({ sku, name, priceMinor: 8900, currency: 'USD' });
    await shop.receiveStock({ lines: [{ sku, quantity: 10 }] });
  }

  console.log('A proxy forwards a COMMIT, and closes the connection before the reply (marked *).');
  console.log('Every count is read from the database, over another connection.\n');
  printRow('With a plain retry', 'orders', 'on hand', 'result');
  await reportStep('  Before', 'CUP', '');
  await runWithLostCommitReply(() => orderWithPlainRetry(prisma, 'CUP'));
  await reportStep('* Order 1 cup', 'CUP', 'no error');

  console.log('\nWith orderonce');
  await reportStep('  Before', 'MUG', '');
  const request = { requestId: 'checkout-1042', scope: 'ana' };
  const customer = { id: 'ana', name: 'Ana', email: 'ana@example.com' };
  const placeOrder = (quantity: number) =>
    shop.placeOrder({ customer, lines: [{ sku: 'MUG', quantity }] }, request);
  await reportStep('* Order 1 mug', 'MUG', formatOutcome(await runWithLostCommitReply(() => placeOrder(1))));
  await reportStep('  The same request again', 'MUG', formatOutcome(await placeOrder(1)));
  await reportStep('  The same id, for 2 mugs', 'MUG', formatOutcome(await placeOrder(2)));
  const receiveStock = () =>
    shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 10 }] }, { requestId: 'delivery-77' });
  await reportStep('* Receive 10 mugs', 'MUG', formatOutcome(await runWithLostCommitReply(receiveStock)));

  console.log(`\nTo see the rows, run \`npm run studio\` and look for the request id ${request.requestId}.`);
}

function formatOutcome(outcome: Outcome<unknown, Refusal>): string {
  return outcome.ok ? `ok, replayed: ${outcome.replayed}` : `refused: ${outcome.error.code}`;
}

function printRow(step: string, orderCount: number | string, onHand: number | string, result: string): void {
  console.log(
    `${step.padEnd(26)}${String(orderCount).padStart(7)}${String(onHand).padStart(9)}   ${result}`.trimEnd(),
  );
}

async function main(): Promise<void> {
  console.log('Starting an embedded PostgreSQL...\n');
  const generated: { PrismaClient: typeof PrismaClient } = require(generateClient('postgresql'));
  const connect = (url: string) => new generated.PrismaClient({ adapter: new PrismaPg(poolConfig(url)) });
  const database = await startTestDatabase({ dataDir: DATA_DIR, allowOverlap: true });
  const proxy = await startFaultProxy(database.url);
  const [prisma, observer] = [connect(proxy.url), connect(database.url)];
  try {
    await observer.$executeRaw`TRUNCATE "IdempotencyRecord", "OutboxMessage", "Product", "Order" RESTART IDENTITY CASCADE`;
    await runDemo(prisma, proxy, observer);
  } finally {
    await Promise.all([prisma.$disconnect(), observer.$disconnect(), proxy.stop()]);
    await database.stop();
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
