import { z } from 'zod';
import { text, typedKey, YEAR_MS } from '../../core/validation';
import { formatList, refuse, type Refusal, type Verdict } from '../../core/results';
import { adjustments as adjustmentList, checkAdjustmentLines, type Adjustment } from '../adjustments';
import { defineCommand, defineInput } from '../command';
import { createOrderEvent } from '../events';
import { amountMinor, currency, createMetadataSchema, allowBlank } from '../fields';
import {
  describeLine,
  formatLineId,
  getLineKey,
  newLines,
  sumBySku,
  type KeyedLine,
  type NewLine,
} from '../lines';
import {
  checkLocations,
  checkOrderable,
  listLocations,
  locations,
  selectLocation,
  setDefaultLocation,
} from '../locations';
import { calculateTotal, type Order, type OrderLine } from '../order';
import { deriveOrderNumber } from '../order-number';
import { checkPrices, prices, type LinePrice } from '../prices';
import { calculateLineValues } from '../refund';
import {
  checkCapacity,
  checkKnown,
  toStockKeys,
  type InventoryView,
  type LevelChange,
  type LimitExceeded,
} from '../stock';

const MAX_TOTAL = Number.MAX_SAFE_INTEGER;

export interface PlaceOrderInput {
  customer: {
    /** The application's id for the customer, which `listOrders` and `customerId` filter by. */
    id: string;
    /** Copied into the order. Blank counts as absent. */
    name?: string | null;
    email?: string | null;
  };
  /** Up to 1,000. Lines with the same SKU and key are added together. A line never takes a price. */
  lines: readonly NewLine[];
  /** Prices from your server, in place of the catalogue's. Each must match a line by SKU and key. */
  prices?: readonly LinePrice[];
  /** The currency of `prices`, if every line has one. Default: that of the products. */
  currency?: string;
  /** Where the stock is taken from. Default `main`. */
  location?: string;
  /** Instead of `location`: up to 20, of which the first that can fill the whole order is used. */
  locations?: readonly string[];
  /** The total that the customer was shown. If the total differs, the order is refused with `price_changed`. */
  expectedTotalMinor?: number;
  /** Shipping, tax and discounts, which are negative. Up to 3,100, of which 100 may be without a `line`. */
  adjustments?: readonly Adjustment[];
  /** Plain JSON of your own, up to 16 KiB. */
  metadata?: object;
  /** Holds the stock this long for `confirmOrder`. After that, `releaseExpired` cancels the order. */
  holdMs?: number;
}

export const placeOrder = defineCommand({
  input: defineInput<PlaceOrderInput>()(
    z
      .strictObject({
        customer: z.strictObject({
          id: typedKey,
          name: allowBlank(text(255)).optional(),
          email: allowBlank(text(255).regex(/^[^@]+@[^@\s]+$/, 'must be an email address')).optional(),
        }),
        lines: newLines,
        prices: prices.optional(),
        currency: currency.optional(),
        location: typedKey.optional(),
        locations: locations.optional(),
        expectedTotalMinor: amountMinor.min(0).optional(),
        adjustments: adjustmentList.default([]),
        metadata: createMetadataSchema(16).default('{}'),
        holdMs: z.int().min(1).max(YEAR_MS).optional(),
      })
      .check(checkPrices, checkAdjustmentLines, checkLocations)
      .overwrite(setDefaultLocation),
  ),
  onlyDecrements: true,
  listStockKeys: (input) => listLocations(input).flatMap((location) => toStockKeys(location, input.lines)),
  decide(input, context) {
    const { customer, expectedTotalMinor, holdMs } = input;
    const requested = sumBySku(input.lines);
    const unknownProduct = checkKnown(context, requested);
    if (unknownProduct) return unknownProduct;

    const products = requested.map(({ sku }) => context.findProduct(sku)!);
    const skus = products.filter((product) => !product.active).map((product) => product.sku);
    if (skus.length > 0)
      return refuse('inactive_product', `No longer for sale: ${formatList(skus)}.`, { skus });

    const currency = input.currency ?? products[0]!.currency;
    if (!input.currency && products.some((product) => product.currency !== currency)) {
      const currencies = [...new Set(products.map((product) => product.currency))].sort();
      return refuse('mixed_currencies', `An order has one currency, not ${formatList(currencies)}.`, {
        currencies,
      });
    }

    const location = selectLocation(context, listLocations(input), requested);
    const levelChanges = requested
      .filter(({ sku }) => context.getPolicy({ sku, location }) !== 'untracked')
      .map(({ sku, quantity }): LevelChange => ({
        sku,
        location,
        onHand: -quantity,
        toShip: quantity,
        kind: 'order',
      }));
    const shortage =
      checkOrderable(context, location, requested) ?? checkCapacity(context, levelChanges, 'quantity');
    if (shortage) return shortage;

    const lines = createOrderLines(input, context, location);
    const total = checkTotal(lines, input.adjustments);
    if (!total.ok) return total;
    const totalMinor = total.value;
    if (expectedTotalMinor !== undefined && expectedTotalMinor !== totalMinor) {
      const message = `The total is ${totalMinor}, not the expected ${expectedTotalMinor}.`;
      return refuse('price_changed', message, { expectedTotalMinor, totalMinor, currency });
    }

    const { now, requestId } = context;
    const id = context.createOrderId();
    const order: Order = {
      id,
      number: deriveOrderNumber(id),
      requestId,
      status: holdMs ? 'pending' : 'placed',
      customer: { id: customer.id, name: customer.name ?? null, email: customer.email ?? null },
      currency,
      totalMinor,
      payableMinor: totalMinor,
      lines,
      adjustments: [...input.adjustments],
      metadata: JSON.parse(input.metadata),
      location,
      placedAt: now,
      holdExpiresAt: holdMs ? new Date(Date.parse(now) + holdMs).toISOString() : null,
      fulfilledAt: null,
      cancelledAt: null,
    };
    return {
      ok: true,
      value: order,
      order,
      levelChanges,
      event: { topic: 'order.placed', createPayload: () => createOrderEvent(order) },
    };
  },
});

function createOrderLines(
  input: { lines: (KeyedLine & { metadata?: string })[]; prices?: LinePrice[] },
  inventory: InventoryView,
  location: string,
): OrderLine[] {
  const givenPrices =
    input.prices && new Map(input.prices.map((price) => [formatLineId(price), price.unitPriceMinor]));
  return input.lines.map((line) => {
    const { sku, name, priceMinor } = inventory.findProduct(line.sku)!;
    return {
      sku,
      name,
      unitPriceMinor: givenPrices?.get(formatLineId(line)) ?? priceMinor,
      quantity: line.quantity,
      fulfilled: 0,
      cancelled: 0,
      returned: 0,
      key: getLineKey(line),
      tracked: inventory.getPolicy({ sku, location }) !== 'untracked',
      cancelledWhileHeld: 0,
      metadata: line.metadata ? JSON.parse(line.metadata) : {},
    };
  });
}

/** Returns the order's total, unless it is out of range or a line's own adjustments make that line negative. */
function checkTotal(
  lines: OrderLine[],
  adjustments: Adjustment[],
): Verdict<number, LimitExceeded | (Refusal<'negative_total'> & { totalMinor: number })> {
  const total = calculateTotal({ lines, adjustments });
  // The lines alone must be in range too, since a change's `amountMinor` sums them without discounts.
  if (
    total > MAX_TOTAL ||
    (adjustments.length > 0 && calculateTotal({ lines, adjustments: [] }) > MAX_TOTAL)
  ) {
    const field = 'totalMinor';
    return refuse('limit_exceeded', `${field}: the total would pass ${MAX_TOTAL}.`, {
      field,
      limit: MAX_TOTAL,
    });
  }
  const totalMinor = Number(total);
  if (totalMinor < 0)
    return refuse('negative_total', `adjustments: they bring the total to ${totalMinor}.`, { totalMinor });
  const values = adjustments.some(({ line }) => line) ? calculateLineValues({ lines, adjustments }) : [];
  const index = values.findIndex((value) => value < 0n);
  if (index === -1) return { ok: true, value: totalMinor };
  const message = `adjustments: they bring the line ${describeLine(lines[index]!)} to ${values[index]}. Reduce its discount, or omit \`line\`.`;
  return refuse('negative_total', message, { totalMinor: Number(values[index]) });
}
