import { z } from 'zod';
import { defineOrderCommand, defineInput, type OrderInput } from '../command';
import { createRefundEvent } from '../events';
import { customerId, orderId } from '../fields';
import { keyedLines, sumBySku, type KeyedLine } from '../lines';
import { incrementLineCounters, addRefund } from '../order-change';
import { checkCapacity, toStockKeys, type LevelChange } from '../stock';

export interface ReturnOrderInput extends OrderInput {
  /** What came back. Each must have been fulfilled. */
  lines: readonly KeyedLine[];
  /** Whether it goes back on sale. An `untracked` product has no stock to go back to. */
  restock: boolean;
}

export const returnOrder = defineOrderCommand({
  input: defineInput<ReturnOrderInput>()(
    z.strictObject({ orderId, customerId, lines: keyedLines, restock: z.boolean() }),
  ),
  listStockKeys: (input, order) => (input.restock ? toStockKeys(order.location, input.lines) : []),
  decide({ lines, restock }, order, inventory) {
    const change = incrementLineCounters(order, lines, {
      counter: 'returned',
      available: (line) => line.fulfilled - line.returned,
      code: 'exceeds_returnable',
    });
    if (!change.ok) return change;
    const { location } = order;
    // By the product's policy now, which need not be the one that it was sold under.
    const levelChanges = sumBySku(restock ? lines : [])
      .map(({ sku, quantity }): LevelChange => ({
        sku,
        location,
        onHand: quantity,
        toShip: 0,
        kind: 'return',
      }))
      .filter((move) => inventory.getPolicy(move) !== 'untracked');
    const value = addRefund(order, change.value);
    return (
      checkCapacity(inventory, levelChanges, 'quantity') ?? {
        ok: true,
        value,
        order: value.order,
        levelChanges,
        event: { topic: 'order.returned', createPayload: () => createRefundEvent(value) },
      }
    );
  },
});
