// Shared by the contenders that run the checkout of examples/existing-shop on an application's own tables.
import { Decimal } from '@prisma/client/runtime/client';
import { poolConfig } from 'orderonce';
import { generateClient } from '../scripts/generate';
import { createAdapter } from '../test/support/create-client';
import { runSql } from '../test/support/create-database';
import { INITIAL_STOCK, POOL_SIZE, PRODUCT_COUNT, type Basket } from './workload';

export type Cart = { id: number; quantity: number }[];

export const toCart = ({ lines }: Basket): Cart =>
  lines.map(({ sku, quantity }) => ({ id: Number(sku.slice('SKU-'.length)) + 1, quantity }));

export async function createOwnTables(url: string): Promise<void> {
  await runSql(
    url,
    `CREATE TABLE "Article" (id SERIAL PRIMARY KEY, price DECIMAL(10, 2) NOT NULL, stock INT NOT NULL,
      "updatedAt" TIMESTAMP(3) NOT NULL);
    CREATE TABLE "Purchase" (id SERIAL PRIMARY KEY, "userId" INT NOT NULL, total DECIMAL(10, 2) NOT NULL,
      "createdAt" TIMESTAMP(3) NOT NULL DEFAULT now());
    CREATE TABLE "PurchaseItem" (id SERIAL PRIMARY KEY, "purchaseId" INT NOT NULL REFERENCES "Purchase",
      "articleId" INT NOT NULL REFERENCES "Article", quantity INT NOT NULL, price DECIMAL(10, 2) NOT NULL);
    CREATE INDEX ON "PurchaseItem" ("purchaseId");
    INSERT INTO "Article" (price, stock, "updatedAt") SELECT 19.99, ${INITIAL_STOCK}, now() FROM generate_series(1, ${PRODUCT_COUNT});
    ANALYZE "Article"`,
  );
}

/** Without `plain`, the pool has the settings of `poolConfig`. */
export function createOwnTablesClient(url: string, { plain = false, ...clientOptions } = {}): any {
  const { PrismaClient } = require(generateClient('postgresql', { benchmark: true }));
  const extra = poolConfig(url, { size: POOL_SIZE });
  return new PrismaClient({
    adapter: createAdapter(url, { size: POOL_SIZE, plain, extra }),
    ...clientOptions,
  });
}

/** One nested create. `articles` has the price of each line of `cart`. */
export function createPurchase(
  tx: any,
  userId: number,
  cart: Cart,
  articles: { id: number; price: Decimal }[],
) {
  const items = cart.map(({ id, quantity }) => ({
    articleId: id,
    quantity,
    price: articles.find((article) => article.id === id)!.price,
  }));
  const total = Decimal.sum(...items.map(({ price, quantity }) => price.times(quantity)));
  return tx.purchase.create({ data: { userId, total, items: { create: items } }, include: { items: true } });
}
