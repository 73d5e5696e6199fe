import { refuse } from '../../core/results';
import { defineOrderCommand } from '../command';
import { createOrderEvent } from '../events';
import { closeLines, listLevelKeys, sumReservedUnits, orderLinesInput } from '../order-change';
import { checkAvailable } from '../stock';

export const fulfilOrder = defineOrderCommand({
  input: orderLinesInput,
  listStockKeys: listLevelKeys,
  decide(input, order, context) {
    if (order.status === 'pending')
      return refuse('order_pending', 'The order is held, and ships once it is confirmed.');
    const change = closeLines(order, input.lines, 'fulfilled', context.now);
    if (!change.ok) return change;
    const { location } = order;
    const shipped = sumReservedUnits(order, change.value.lines);
    // Only a backorder can be sold and not be on the shelf.
    const shortage = checkAvailable(context, location, shipped, ({ onShelf }) => onShelf);
    if (shortage) return shortage;
    const levelChanges = shipped.map(({ sku, quantity }) => ({
      sku,
      location,
      onHand: 0,
      toShip: -quantity,
    }));
    const { value } = change;
    return {
      ok: true,
      value,
      order: value.order,
      levelChanges,
      event: { topic: 'order.fulfilled', createPayload: () => createOrderEvent(value.order, value.lines) },
    };
  },
});
