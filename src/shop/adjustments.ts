import { z } from 'zod';
import { listOf, text, typedKey } from '../core/validation';
import { amountMinor, sku } from './fields';
import { describeLine, formatLineId, MAX_LINES, type KeyedLine } from './lines';

/** Shipping, tax, or a discount, which is negative. */
export interface Adjustment {
  label: string;
  amountMinor: number;
  /**
   * The line that it belongs to. `amountMinor` is then for all of that line's units, and is refunded with
   * them alone. Without it, the adjustment is shared among all lines.
   */
  line?: { sku: string; key?: string };
}

const MAX_ORDER_ADJUSTMENTS = 100;
const MAX_ADJUSTMENTS = MAX_ORDER_ADJUSTMENTS + 3 * MAX_LINES;

// A `key` that equals its SKU is dropped, so that the request's hash is the same with and without it.
const line = z
  .strictObject({ sku, key: typedKey.optional() })
  .overwrite((id) => (id.key === undefined || id.key === id.sku ? { sku: id.sku } : id));

export const adjustments = listOf(
  z.strictObject({ label: text(255), amountMinor, line: line.exactOptional() }),
  MAX_ADJUSTMENTS,
).refine(
  (items) => items.filter((item) => !item.line).length <= MAX_ORDER_ADJUSTMENTS,
  `must have at most ${MAX_ORDER_ADJUSTMENTS} items without a line`,
);

export function checkAdjustmentLines({
  value,
  issues,
}: z.core.ParsePayload<{ lines: KeyedLine[]; adjustments: Adjustment[] }>): void {
  if (issues.length > 0 || value.adjustments.length === 0) return;
  const lineIds = new Set(value.lines.map(formatLineId));
  const index = value.adjustments.findIndex((item) => item.line && !lineIds.has(formatLineId(item.line)));
  if (index === -1) return;
  const message = `${describeLine(value.adjustments[index]!.line!)} matches no line by SKU and key`;
  issues.push({ code: 'custom', path: ['adjustments', index, 'line'], message, input: value });
}

/**
 * Marks a list in which an adjustment has a `line`. Release 0.2.0 would share that adjustment among all
 * lines. It cannot parse the prefix, so it throws instead of calculating a wrong refund.
 */
const LINE_PREFIX = 'lines1:';

/** The value of the column `Order.adjustments`. */
export function serializeAdjustments(items: Adjustment[]): string | null {
  if (items.length === 0) return null;
  return (items.some((item) => item.line) ? LINE_PREFIX : '') + JSON.stringify(items);
}

export function parseAdjustments(stored: string | null): Adjustment[] {
  if (stored === null) return [];
  return JSON.parse(stored.startsWith(LINE_PREFIX) ? stored.slice(LINE_PREFIX.length) : stored);
}
