import { z } from 'zod';
import { refuse } from '../../core/results';
import { defineOrderCommand, defineInput } from '../command';
import { createOrderEvent } from '../events';
import { orderId } from '../fields';
import { closeLines, listLevelKeys } from '../order-change';
import { releaseUnits } from './cancel-order';

/** What `releaseExpired` sends for each order that it found. */
export const releaseHold = defineOrderCommand({
  input: defineInput<{ orderId: string }>()(z.strictObject({ orderId })),
  listStockKeys: (_, order) => listLevelKeys({}, order),
  decide(_, held, { now }) {
    if (held.status !== 'pending')
      return refuse('order_not_pending', 'A payment or another release came first.');
    const change = closeLines(held, undefined, 'cancelled', now);
    if (!change.ok) return change;
    // `holdExpiresAt` is kept, so that a late confirmOrder is refused with `hold_expired`.
    const order = { ...change.value.order, holdExpiresAt: held.holdExpiresAt };
    return {
      ok: true,
      value: order,
      order,
      levelChanges: releaseUnits(change.value, 'release'),
      event: { topic: 'order.expired', createPayload: () => createOrderEvent(order, change.value.lines) },
    };
  },
});
