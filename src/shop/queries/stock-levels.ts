import { z } from 'zod';
import { createPage, cursor, pageLimit, type Page, type PageQuery } from '../../core/pagination';
import { exactKey, listOf, parseOrThrow, typedKey } from '../../core/validation';
import { defineInput } from '../command';
import { formatStockKey, toStock, type Stock } from '../stock';
import type { StockKey } from '../tables';
import type { Read } from './read';

/** One product's stock at one location. */
export interface StockLevel extends Stock {
  sku: string;
  location: string;
}

export interface StockLevelsQuery extends PageQuery {
  /** Only these products, up to 1,000. */
  skus?: readonly string[];
  /** Only these locations, up to 500. */
  locations?: readonly string[];
}

const encodeCursor = (key: StockKey): string => Buffer.from(formatStockKey(key)).toString('base64url');

function decodeCursor(encoded: string): StockKey {
  const [sku = '', location = ''] = Buffer.from(encoded, 'base64url').toString().split('\n');
  return { sku, location };
}

const stockKey = z.object({ sku: exactKey, location: exactKey });

const stockLevelsQuery = defineInput<StockLevelsQuery>()(
  z.strictObject({
    skus: listOf(typedKey, 1000).optional(),
    locations: listOf(typedKey, 500).optional(),
    limit: pageLimit,
    cursor: cursor(
      z.string().refine((encoded) => stockKey.safeParse(decodeCursor(encoded)).success),
    ).optional(),
  }),
);

export async function listStockLevels(read: Read, query: StockLevelsQuery): Promise<Page<StockLevel>> {
  const { limit, cursor: encoded, ...filter } = parseOrThrow(stockLevelsQuery, query);
  const after = encoded === undefined ? undefined : decodeCursor(encoded);
  const rows = await read('shop.listStockLevels', (reader) =>
    reader.searchLevels({ ...filter, after }, limit + 1),
  );
  const levels = rows.map((row) => ({ sku: row.sku, location: row.location, ...toStock(row) }));
  return createPage(levels, limit, encodeCursor);
}
