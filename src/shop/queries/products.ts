import { z } from 'zod';
import { createPage, cursor, pageLimit, type Page, type PageQuery } from '../../core/pagination';
import { listOf, parseOrThrow } from '../../core/validation';
import { defineInput } from '../command';
import { location, sku } from '../fields';
import { toStock, type Product, type Stock } from '../stock';
import type { LevelRow } from '../tables';
import type { Read } from './read';

export interface ListedProduct extends Product {
  /** At the query's `location`. */
  stock: Stock;
  /** Summed over all locations. */
  totalStock: Stock;
}

export interface ProductsQuery extends PageQuery {
  /** Only these, up to 1,000. */
  skus?: readonly string[];
  /** Only those that are for sale, or only those that are not. */
  active?: boolean;
  /** Only those whose `totalStock.onHand` is at most this, including those never received. Excludes `untracked` products. */
  maxTotalOnHand?: number;
  /** The location of `stock`. Default `main`. */
  location?: string;
}

const stockQuery = z.object({ sku, options: z.strictObject({ location }) });

const productsQuery = defineInput<ProductsQuery>()(
  z.strictObject({
    skus: listOf(sku, 1000).optional(),
    active: z.boolean().optional(),
    maxTotalOnHand: z.int().optional(),
    location,
    limit: pageLimit,
    cursor: cursor(sku).optional(),
  }),
);

export async function getStock(read: Read, givenSku: string, givenOptions: object): Promise<Stock | null> {
  const query = parseOrThrow(stockQuery, { sku: givenSku, options: givenOptions });
  const filter = { sku: query.sku, ...query.options };
  const { products, levels } = await read('shop.getStock', (reader) => reader.searchProducts(filter, 1));
  return products.length > 0 ? toStock(levels[0]) : null;
}

export async function listProducts(read: Read, query: ProductsQuery): Promise<Page<ListedProduct>> {
  const { limit, cursor: afterSku, location: stockLocation, ...filter } = parseOrThrow(productsQuery, query);
  const rows = await read('shop.listProducts', (reader) =>
    reader.searchProducts({ ...filter, afterSku }, limit + 1),
  );
  const levelsBySku = Map.groupBy(rows.levels, (level) => level.sku);
  const products = rows.products.map((product) => {
    const levels = levelsBySku.get(product.sku) ?? [];
    const stock = toStock(levels.find((level) => level.location === stockLocation));
    return { ...(product as Product), stock, totalStock: sumStock(levels) };
  });
  return createPage(products, limit, (product) => product.sku);
}

function sumStock(levels: LevelRow[]): Stock {
  const sumColumn = (column: 'onHand' | 'toShip'): number =>
    levels.reduce((sum, level) => sum + level[column], 0);
  return toStock({ onHand: sumColumn('onHand'), toShip: sumColumn('toShip') });
}
