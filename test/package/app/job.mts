import { PrismaPg } from '@prisma/adapter-pg';
import { createShop, poolConfig } from 'orderonce';
import { startFaultProxy } from 'orderonce/testing';
import { PrismaClient } from './generated/esm/client.js';

const proxy = await startFaultProxy(process.env.DATABASE_URL!);
const prisma = new PrismaClient({ adapter: new PrismaPg(poolConfig(proxy.url)) });
const shop = createShop({ prisma, provider: 'postgresql' });
await shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 8900, currency: 'USD' });
await shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 10 }] });

proxy.dropNextCommitReply();
const outcome = await shop.placeOrder(
  { customer: { id: 'ana' }, lines: [{ sku: 'MUG', quantity: 1 }] },
  { requestId: 'checkout-1' },
);
// @ts-expect-error The declarations are resolved: `value` is inaccessible until `ok` is checked.
void outcome.value;
console.log(JSON.stringify({ fired: proxy.fired, outcome }));
await Promise.all([prisma.$disconnect(), proxy.stop()]);
