import { z } from 'zod';
import { refuse, type Refusal, type Verdict } from '../core/results';
import { defineInput, type OrderInput } from './command';
import { customerId, orderId } from './fields';
import {
  keyedLines,
  getLineKey,
  describeLine,
  formatLineId,
  sumBySku,
  type KeyedLine,
  type Line,
} from './lines';
import { getOpenQuantity, deriveStatus, type Order, type OrderLine } from './order';
import { calculatePayable, calculateRefund } from './refund';
import { toStockKeys, formatShortages, type Shortage } from './stock';
import type { StockKey } from './tables';

/** What one call did to an order. */
export interface OrderChange {
  order: Order;
  lines: (Required<KeyedLine> & { unitPriceMinor: number })[];
  /** The price of `lines`. It has no share of the order's adjustments. */
  amountMinor: number;
}

/** What a cancellation or a return did. */
export interface RefundedChange extends OrderChange {
  /** The amount to refund: these lines' share of `order.payableMinor`, adjustments included. 0 while the order is held. */
  refundMinor: number;
}

type Excess = { lines: (Shortage & { key: string })[] };
export type ExceedsOpen = Refusal<'exceeds_open'> & Excess;
export type ExceedsReturnable = Refusal<'exceeds_returnable'> & Excess;
export type NothingOpen = Refusal<'nothing_open'> & { status: Order['status'] };

export interface OrderLinesInput extends OrderInput {
  /** Which of the order's open lines, and how many of each. Default: all open units. */
  lines?: readonly KeyedLine[];
}

// An explicit `lines: undefined` is rejected, so that a caller's mistake cannot select every open line.
export const orderLinesInput = defineInput<OrderLinesInput>()(
  z.strictObject({ orderId, customerId, lines: keyedLines.exactOptional() }),
);

export const listLevelKeys = (input: { lines?: Line[] }, order: Order): StockKey[] =>
  toStockKeys(order.location, sumReservedUnits(order, input.lines ?? order.lines));

/** How many of each SKU in `lines` took stock when the order was placed. */
export function sumReservedUnits(order: Order, lines: Line[]): Line[] {
  const tracked = new Set(order.lines.filter((line) => line.tracked).map(({ sku }) => sku));
  return sumBySku(lines).filter(({ sku }) => tracked.has(sku));
}

export const addRefund = (before: Order, change: OrderChange): RefundedChange => ({
  ...change,
  refundMinor: calculateRefund(before, change.order),
});

type Counter = 'fulfilled' | 'cancelled' | 'returned';

/** Adds `requested` to a counter of the order's lines, if each has that much `available`. */
export function incrementLineCounters<const Code extends string>(
  order: Order,
  requested: KeyedLine[],
  rule: { counter: Counter; available: (line: OrderLine) => number; code: Code },
): Verdict<OrderChange, Refusal<Code> & Excess> {
  const linesById = new Map(order.lines.map((line) => [formatLineId(line), line]));
  const excess = requested
    .map((requestedLine) => {
      const line = linesById.get(formatLineId(requestedLine));
      const available = line ? rule.available(line) : 0;
      return {
        sku: requestedLine.sku,
        key: getLineKey(requestedLine),
        requested: requestedLine.quantity,
        available,
      };
    })
    .filter(({ requested, available }) => requested > available);
  if (excess.length > 0) {
    const shortages = formatShortages(excess.map((line) => ({ ...line, sku: describeLine(line) })));
    return refuse(rule.code, `More than can be ${rule.counter}: ${shortages}.`, { lines: excess });
  }

  let amountMinor = 0;
  const changed = requested.map(({ quantity, ...id }) => {
    const line = { ...linesById.get(formatLineId(id))! };
    line[rule.counter] += quantity;
    // A held order cannot be fulfilled or returned, so this is a cancellation.
    if (order.status === 'pending') line.cancelledWhileHeld += quantity;
    linesById.set(formatLineId(id), line);
    amountMinor += quantity * line.unitPriceMinor;
    return { sku: line.sku, key: line.key, quantity, unitPriceMinor: line.unitPriceMinor };
  });
  const after = { ...order, lines: [...linesById.values()] };
  after.payableMinor = calculatePayable(after);
  return { ok: true, value: { order: after, lines: changed, amountMinor } };
}

/** Fulfils or cancels `requested`, or all that is open, and closes the order if no open unit remains. */
export function closeLines(
  order: Order,
  requested: KeyedLine[] | undefined,
  counter: 'fulfilled' | 'cancelled',
  now: string,
): Verdict<OrderChange, ExceedsOpen | NothingOpen> {
  const open = order.lines
    .map((line) => ({ sku: line.sku, key: line.key, quantity: getOpenQuantity(line) }))
    .filter((line) => line.quantity > 0);
  if (open.length === 0) {
    return refuse('nothing_open', `The order is ${order.status}, and nothing in it is open.`, {
      status: order.status,
    });
  }
  const counted = incrementLineCounters(order, requested ?? open, {
    counter,
    available: getOpenQuantity,
    code: 'exceeds_open',
  });
  if (!counted.ok) return counted;
  const status = deriveStatus(counted.value.order.lines);
  if (status === 'placed') return counted;
  const closed = { ...counted.value.order, status, holdExpiresAt: null, [`${status}At`]: now };
  return { ok: true, value: { ...counted.value, order: closed } };
}
