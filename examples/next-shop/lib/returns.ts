import type { Line } from 'orderonce';
import { refund } from './provider';
import { backend } from './shop';

/** Restocks the returned lines of an order, and then refunds them. */
export function returnWorkflow() {
  const { shop } = backend();
  return shop.once.workflow('return', async (items: { orderId: string; lines: Line[] }, step) => {
    const returned = await step.write('return', async (context) => {
      const change = await shop.within(context).returnOrder({ ...items, restock: true });
      return change.ok ? change.value.refundMinor : context.refuse(change.error);
    });
    if (!returned.ok) return step.refuse(returned.error);
    const transfer = { orderId: items.orderId, amountMinor: returned.value };
    if (transfer.amountMinor > 0)
      await step.call('refund', ({ idempotencyKey }) => refund(transfer, idempotencyKey));
    return { refundMinor: transfer.amountMinor };
  });
}
