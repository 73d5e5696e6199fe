import { loadBlock } from '../docs/load-block';
import { proxyTest, useDatabase } from '../support/database';
import { addItem, createLine, readStock } from './items';

const db = useDatabase();
const PAGE = 'docs/guides/stock.md';

function loadRecipes(prisma = db.connect()) {
  const stockModule = loadBlock(PAGE, 'lib/stock.ts', { '@/lib/shop': { prisma } });
  return { ...stockModule, ...loadBlock(PAGE, 'lib/holds.ts', { './stock': stockModule }) };
}

test('the first example sells the last unit once, and enqueues one sold-out message', async () => {
  const { buy } = loadRecipes();
  const item = await addItem(db.prisma, { stock: 1 });
  expect(await buy('a', 1, [createLine(item)])).toMatchObject({ ok: true, value: expect.any(Number) });
  expect(await db.prisma.booking.count({ where: { status: 'paid' } })).toBe(1);
  expect(await buy('b', 1, [createLine(item)])).toMatchObject({ error: { code: 'insufficient_stock' } });
  expect(await db.prisma.outboxMessage.count({ where: { topic: 'sold-out' } })).toBe(1);
});

proxyTest('an expired hold is released once, and a paid or unexpired one is not', async () => {
  const proxy = await db.proxy();
  const { hold, markPaid, release, once } = loadRecipes(db.connect({ url: proxy.url }));
  const item = await addItem(db.prisma, { stock: 10 });
  const expired = await hold('expired', 1, [createLine(item, 1)], 0);
  const paid = await hold('paid', 1, [createLine(item, 2)], 0);
  await hold('running', 1, [createLine(item, 4)]);
  expect((await markPaid('payment-1', paid.value)).value).toBe(true);
  expect(await readStock(db.prisma, item)).toEqual([3]);

  const releaseTwice = async (message) => {
    proxy.dropNextCommitReply();
    await release(message);
    await release(message);
  };
  const report = await once.drainOutbox(releaseTwice, { topics: ['hold.expired'], limit: 1 });
  expect([report.delivered, proxy.fired]).toEqual([1, true]);
  expect((await once.drainOutbox(release, { topics: ['hold.expired'] })).delivered).toBe(1);
  expect(await readStock(db.prisma, item)).toEqual([4]);
  expect((await markPaid('payment-2', expired.value)).value).toBe(false);
});
