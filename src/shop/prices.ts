import { z } from 'zod';
import { listOf, typedKey } from '../core/validation';
import { amountMinor, sku } from './fields';
import { describeLine, formatLineId, MAX_LINES, normalizeLines, type KeyedLine } from './lines';

/** The price of one line of a new order, in place of the catalogue's. */
export interface LinePrice {
  sku: string;
  /** The line's key, if it has one. */
  key?: string;
  /** For one unit, in the order's currency. */
  unitPriceMinor: number;
}

export const prices = listOf(
  z.strictObject({ sku, key: typedKey.optional(), unitPriceMinor: amountMinor.min(0) }),
  MAX_LINES,
).transform((given) => (given.length > 0 ? normalizeLines(given) : undefined));

/** Each price must match exactly one line, or that line would silently be sold at the catalogue price. */
export function checkPrices({
  value,
  issues,
}: z.core.ParsePayload<{ lines: KeyedLine[]; prices?: LinePrice[]; currency?: string }>): void {
  if (issues.length > 0 || (!value.prices && !value.currency)) return;
  const addIssue = (field: string, message: string): void =>
    void issues.push({ code: 'custom', path: [field], message, input: value });
  const unpriced = new Map(value.lines.map((line) => [formatLineId(line), line]));
  for (const price of value.prices ?? []) {
    if (unpriced.delete(formatLineId(price))) continue;
    const isDuplicate = value.lines.some((line) => formatLineId(line) === formatLineId(price));
    return addIssue(
      'prices',
      `${describeLine(price)} ${isDuplicate ? 'has two prices' : 'matches no line by SKU and key'}`,
    );
  }
  const [unpricedLine] = unpriced.values();
  if (value.currency && unpricedLine)
    addIssue('currency', `needs a price for every line, and ${describeLine(unpricedLine)} has none`);
}
