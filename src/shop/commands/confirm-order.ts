import { z } from 'zod';
import { refuse } from '../../core/results';
import { defineOrderCommand, defineInput, type OrderInput } from '../command';
import { createOrderEvent } from '../events';
import { customerId, orderId } from '../fields';
import type { Order } from '../order';

export const confirmOrder = defineOrderCommand({
  input: defineInput<OrderInput>()(z.strictObject({ orderId, customerId })),
  listStockKeys: () => [],
  // A late confirmation succeeds while the stock is still held: only releaseExpired ends a hold.
  decide(_, held) {
    const { status, holdExpiresAt } = held;
    if (status === 'cancelled' && holdExpiresAt !== null) {
      return refuse('hold_expired', 'The hold ran out, and its stock was released.', { holdExpiresAt });
    }
    if (status !== 'pending')
      return refuse('order_not_pending', `The order is ${status}, not held.`, { status });
    const order: Order = { ...held, status: 'placed', holdExpiresAt: null };
    return {
      ok: true,
      value: order,
      order,
      event: { topic: 'order.confirmed', createPayload: () => createOrderEvent(order) },
    };
  },
});
