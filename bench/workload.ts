import { hash, randomInt, randomUUID } from 'node:crypto';
import { createShop } from 'orderonce';
import { createClient } from './client';
import { createDatabase, getProvider, runSql, type Database } from '../test/support/create-database';

export const PRODUCT_COUNT = 5000;
export const POOL_SIZE = 10;
export const INITIAL_STOCK = 1_000_000_000;

export const formatSku = (index: number): string => `SKU-${String(index).padStart(4, '0')}`;

export interface Basket {
  customer: { id: string; name: string; email: string };
  lines: { sku: string; quantity: number }[];
}

/** An implementation under test. `execute` writes `basket` at most once for each `requestId`. */
export interface Contender {
  execute(basket: Basket, requestId: string): Promise<unknown>;
  /** The number of orders that one call writes. Default 1. */
  ordersPerCall?: number;
}

export interface ContenderOptions {
  /** Each order also writes one outbox row, in its own transaction. */
  withMessage?: boolean;
}

/** Returns `size` distinct random products. With `hot`, one of them is the same in every basket. */
export function createBasket({ hot = false, size = 3 } = {}): Basket {
  const indexes = new Set(hot ? [PRODUCT_COUNT / 2] : []);
  while (indexes.size < size) indexes.add(randomInt(PRODUCT_COUNT));
  return {
    customer: { id: String(randomInt(100_000)), name: 'Ana Example', email: 'ana@example.com' },
    lines: [...indexes].map((index) => ({ sku: formatSku(index), quantity: 1 })),
  };
}

export const createRequestId = (): string => randomUUID();

/** The input hash and the lock order of the other contenders, which do not validate their input. */
export const hashInput = (input: unknown): string => `v1:${hash('sha256', JSON.stringify(input))}`;
export const sortLines = ({ lines }: Basket): Basket['lines'] =>
  lines.toSorted((a, b) => (a.sku < b.sku ? -1 : 1));

export async function createSeededDatabase(serverUrl: string): Promise<Database> {
  const database = await createDatabase(serverUrl);
  const prisma = createClient(database.url);
  const provider = getProvider(serverUrl);
  const shop = createShop({ prisma, provider });
  for (let start = 0; start < PRODUCT_COUNT; start += 1000) {
    const skus = Array.from({ length: 1000 }, (_, index) => formatSku(start + index));
    await Promise.all(
      skus.map((sku) => shop.saveProduct({ sku, name: `Product ${sku}`, priceMinor: 1999, currency: 'USD' })),
    );
    await shop.receiveStock({ lines: skus.map((sku) => ({ sku, quantity: INITIAL_STOCK })) });
  }
  await prisma.$disconnect();
  if (provider === 'postgresql') await runSql(database.url, 'ANALYZE "Product", "StockLevel"');
  return database;
}
