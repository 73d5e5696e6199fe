import { z } from 'zod';

export interface Page<Item> {
  items: Item[];
  /** Pass it as `cursor`, with the same filters, for the next page. Null on the last. */
  nextCursor: string | null;
}

export interface PageQuery {
  /** The page size, up to 500. Default 50. */
  limit?: number;
  /** The `nextCursor` of the page before. Null or absent for the first. */
  cursor?: string | null;
}

export const pageLimit = z.int().min(1).max(500).default(50);

/** A cursor, or `null` or `undefined` for the first page, so that `nextCursor` can be fed back as it is. */
export const cursor = (
  shape: z.ZodType<string, string>,
): z.ZodType<string | undefined, string | null | undefined> =>
  z
    .string()
    .refine((value) => shape.safeParse(value).success, 'must be a nextCursor of this query')
    .nullish()
    .transform((value) => value ?? undefined);

/** Builds a page from `rows`, which were read with `limit + 1` to detect a next page. */
export function createPage<Item>(
  rows: Item[],
  limit: number,
  getKey: (item: Item) => string | number,
): Page<Item> {
  const items = rows.slice(0, limit);
  return { items, nextCursor: rows.length > limit ? String(getKey(items.at(-1)!)) : null };
}
