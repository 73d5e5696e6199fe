import { z } from 'zod';
import { refuse } from '../../core/results';
import { defineCommand, defineInput } from '../command';
import { count, location, sku } from '../fields';
import { checkTracked, toStockKeys, getStockAfter, type LevelChange } from '../stock';

export interface CountStockInput {
  sku: string;
  /** How many were found on the shelf, including those that are sold and not yet shipped. */
  counted: number;
  /** The `onShelf` that was shown when the count began. If it has changed since, the count is refused. */
  expected: number;
  /** Default `main`. */
  location?: string;
}

export const countStock = defineCommand({
  input: defineInput<CountStockInput>()(z.strictObject({ sku, counted: count, expected: count, location })),
  listStockKeys: (input) => toStockKeys(input.location, [input]),
  decide({ sku, counted, expected, location }, inventory) {
    const refusal = checkTracked(inventory, [{ sku, location }]);
    if (refusal) return refusal;
    const { onShelf, toShip } = inventory.getStock({ sku, location });
    if (onShelf !== expected) {
      const message = `${sku} should now have ${onShelf} on the shelf, not ${expected}. Count it again.`;
      return refuse('stock_changed', message, { expected, onShelf });
    }
    if (counted < toShip && inventory.getPolicy({ sku, location }) === 'strict') {
      const message = `${toShip} of ${sku} are sold but only ${counted} were counted. Cancel the difference first.`;
      return refuse('count_below_to_ship', message, { counted, toShip });
    }
    const delta = counted - onShelf;
    const reason = `Counted ${counted}, expected ${expected}`;
    const change: LevelChange = { sku, location, onHand: delta, toShip: 0, kind: 'count', reason };
    return {
      ok: true,
      value: { sku, location, delta, ...getStockAfter(inventory, change) },
      levelChanges: delta === 0 ? [] : [change],
    };
  },
});
