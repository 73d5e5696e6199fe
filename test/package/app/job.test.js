const { PrismaPg } = require('@prisma/adapter-pg');
const { createShop, poolConfig } = require('orderonce');
const { startFaultProxy, startTestDatabase } = require('orderonce/testing');
const { PrismaClient } = require('./commonjs-client');

test('an order whose COMMIT response is lost is placed once', async () => {
  jest.useFakeTimers();
  const database = await startTestDatabase({ migrations: 'prisma/migrations' });
  const proxy = await startFaultProxy(database.url);
  const prisma = new PrismaClient({ adapter: new PrismaPg(poolConfig(proxy.url)) });
  try {
    const shop = createShop({ prisma, provider: 'postgresql' });
    await shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 8900, currency: 'USD' });
    await shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 10 }] });
    proxy.dropNextCommitReply();
    await shop.placeOrder({ customer: { id: 'ana' }, lines: [{ sku: 'MUG', quantity: 1 }] });

    expect(proxy.fired).toBe(true);
    expect(await prisma.order.count()).toBe(1);
    expect(await shop.getStock('MUG')).toMatchObject({ onHand: 9 });
  } finally {
    await Promise.all([prisma.$disconnect(), proxy.stop(), database.stop()]);
  }
}, 120_000);
