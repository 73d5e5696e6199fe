import { refund } from './provider';
import { backend } from './shop';

/** Cancels the open lines of an order, and then refunds them. */
export function refundWorkflow() {
  const { shop } = backend();
  return shop.once.workflow('refund', async (order: { orderId: string; customerId: string }, step) => {
    const cancelled = await step.write('cancel', async (context) => {
      const change = await shop.within(context).cancelOrder(order);
      return change.ok ? change.value.refundMinor : context.refuse(change.error);
    });
    if (!cancelled.ok) return step.refuse(cancelled.error);
    const transfer = { orderId: order.orderId, amountMinor: cancelled.value };
    if (transfer.amountMinor > 0)
      await step.call('refund', ({ idempotencyKey }) => refund(transfer, idempotencyKey));
    return { refundMinor: transfer.amountMinor };
  });
}
