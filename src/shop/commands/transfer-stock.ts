import { z } from 'zod';
import { typedKey } from '../../core/validation';
import { defineCommand, defineInput } from '../command';
import { lines, type Line } from '../lines';
import {
  checkAvailable,
  checkCapacity,
  checkTracked,
  toStockKeys,
  getStockAfter,
  type LevelChange,
} from '../stock';

export interface TransferStockInput {
  /** Up to 1,000. Lines with the same SKU are added together. */
  lines: readonly Line[];
  /** The location that they leave. */
  from: string;
  /** The location that they arrive at, which need not have had stock before. */
  to: string;
}

export const transferStock = defineCommand({
  input: defineInput<TransferStockInput>()(
    z
      .strictObject({ lines, from: typedKey, to: typedKey })
      .refine(({ from, to }) => from !== to, { path: ['to'], message: 'must differ from `from`' }),
  ),
  listStockKeys: (input) => [...toStockKeys(input.from, input.lines), ...toStockKeys(input.to, input.lines)],
  decide({ lines, from, to }, inventory) {
    const createChanges = (location: string, sign: number, reference: string): LevelChange[] =>
      lines.map(({ sku, quantity }) => ({
        sku,
        location,
        onHand: sign * quantity,
        toShip: 0,
        kind: 'transfer',
        reference,
      }));
    const [leaving, arriving] = [createChanges(from, -1, `to ${to}`), createChanges(to, 1, `from ${from}`)];
    const refusal =
      checkTracked(inventory, leaving) ??
      checkAvailable(inventory, from, lines, ({ onHand }) => Math.max(onHand, 0)) ??
      checkCapacity(inventory, arriving, 'quantity');
    if (refusal) return refusal;
    const moved = lines.map((line, index) => ({
      ...line,
      from: getStockAfter(inventory, leaving[index]!),
      to: getStockAfter(inventory, arriving[index]!),
    }));
    return { ok: true, value: { from, to, lines: moved }, levelChanges: [...leaving, ...arriving] };
  },
});
