import { DBOS } from '@dbos-inc/dbos-sdk';
import { PrismaDataSource } from '@dbos-inc/prisma-datasource';
import { createOwnTablesClient, createPurchase, toCart, type Cart } from '../own-tables';
import type { Contender } from '../workload';
import { launchDbos } from './dbos';
import { LONG_TIMEOUT_OPTIONS } from './textbook';

/** The checkout of own-tables.ts as one transaction of a workflow. Each decrement also returns the price. */
export async function start(url: string): Promise<Contender> {
  const prisma = createOwnTablesClient(url, { plain: true, transactionOptions: LONG_TIMEOUT_OPTIONS });
  const source = new PrismaDataSource<any>('shop', prisma);
  async function writePurchase(userId: number, cart: Cart): Promise<unknown> {
    const articles = [];
    // In id order, so that two checkouts cannot deadlock. The update throws if stock is insufficient.
    for (const { id, quantity } of cart.toSorted((a, b) => a.id - b.id)) {
      const article = await source.client.article.update({
        where: { id, stock: { gte: quantity } },
        data: { stock: { decrement: quantity } },
        select: { id: true, price: true },
      });
      articles.push(article);
    }
    return createPurchase(source.client, userId, cart, articles);
  }
  const transaction = source.registerTransaction(writePurchase, { name: 'writePurchase' });
  const checkout = DBOS.registerWorkflow((userId: number, cart: Cart) => transaction(userId, cart), {
    name: 'checkout',
  });
  await launchDbos(url);
  return {
    execute: (basket, requestId) =>
      DBOS.withNextWorkflowID(requestId, () => checkout(Number(basket.customer.id), toCart(basket))),
  };
}
