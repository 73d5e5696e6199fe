import { z } from 'zod';
import { defineCommand, defineInput } from '../command';
import { location, note, allowBlank } from '../fields';
import { lines, type Line } from '../lines';
import { checkCapacity, checkTracked, toStockKeys, getStockAfter, type LevelChange } from '../stock';

export interface ReceiveStockInput {
  /** Up to 1,000. Lines with the same SKU are added together. */
  lines: readonly Line[];
  /** Default `main`. */
  location?: string;
  /** Kept in the ledger, such as a delivery note's number. */
  reference?: string | null;
}

export const receiveStock = defineCommand({
  input: defineInput<ReceiveStockInput>()(
    z.strictObject({ lines, location, reference: allowBlank(note).optional() }),
  ),
  listStockKeys: (input) => toStockKeys(input.location, input.lines),
  decide({ lines, location, reference }, inventory) {
    const levelChanges = lines.map(({ sku, quantity }): LevelChange => ({
      sku,
      location,
      onHand: quantity,
      toShip: 0,
      kind: 'receipt',
      reference,
    }));
    const refusal =
      checkTracked(inventory, levelChanges) ?? checkCapacity(inventory, levelChanges, 'quantity');
    if (refusal) return refusal;
    const received = levelChanges.map((move) => ({
      sku: move.sku,
      quantity: move.onHand,
      ...getStockAfter(inventory, move),
    }));
    return { ok: true, value: { location, lines: received }, levelChanges };
  },
});
