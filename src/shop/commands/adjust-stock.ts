import { z } from 'zod';
import { defineCommand, defineInput } from '../command';
import { location, MAX_QUANTITY, note, sku } from '../fields';
import {
  checkAvailable,
  checkCapacity,
  checkTracked,
  toStockKeys,
  getStockAfter,
  type LevelChange,
} from '../stock';

export interface AdjustStockInput {
  sku: string;
  /** How many to add, or to remove if it is negative. Not 0. */
  delta: number;
  /** Kept in the ledger. Up to 1,000 characters. */
  reason: string;
  /** Default `main`. */
  location?: string;
}

export const adjustStock = defineCommand({
  input: defineInput<AdjustStockInput>()(
    z.strictObject({
      sku,
      delta: z
        .int()
        .min(-MAX_QUANTITY)
        .max(MAX_QUANTITY)
        .refine((delta) => delta !== 0, 'must not be 0'),
      reason: note,
      location,
    }),
  ),
  listStockKeys: (input) => toStockKeys(input.location, [input]),
  decide({ sku, delta, reason, location }, inventory) {
    const change: LevelChange = { sku, location, onHand: delta, toShip: 0, kind: 'adjustment', reason };
    const levelChanges = [change];
    const refusal =
      checkTracked(inventory, levelChanges) ??
      // A sold unit can still be written off. For a `backorder` product, it becomes a backorder.
      checkAvailable(inventory, location, [{ sku, quantity: -delta }], (stock, policy) =>
        policy === 'backorder' ? stock.onShelf : stock.onHand,
      ) ??
      checkCapacity(inventory, levelChanges, 'delta');
    return (
      refusal ?? {
        ok: true,
        value: { sku, location, delta, ...getStockAfter(inventory, change) },
        levelChanges,
      }
    );
  },
});
