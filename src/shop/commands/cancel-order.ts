import { defineOrderCommand } from '../command';
import { createRefundEvent } from '../events';
import {
  closeLines,
  listLevelKeys,
  sumReservedUnits,
  orderLinesInput,
  addRefund,
  type OrderChange,
} from '../order-change';
import type { LevelChange } from '../stock';

/** Moves the cancelled units from `toShip` back to `onHand`. */
export function releaseUnits({ order, lines }: OrderChange, kind: 'cancellation' | 'release'): LevelChange[] {
  return sumReservedUnits(order, lines).map(({ sku, quantity }) => ({
    sku,
    location: order.location,
    onHand: quantity,
    toShip: -quantity,
    kind,
  }));
}

export const cancelOrder = defineOrderCommand({
  input: orderLinesInput,
  listStockKeys: listLevelKeys,
  decide(input, order, { now }) {
    const change = closeLines(order, input.lines, 'cancelled', now);
    if (!change.ok) return change;
    const value = addRefund(order, change.value);
    return {
      ok: true,
      value,
      order: value.order,
      levelChanges: releaseUnits(value, 'cancellation'),
      event: { topic: 'order.cancelled', createPayload: () => createRefundEvent(value) },
    };
  },
});
