import type { Line, RunContext } from 'orderonce';
import type { PrismaClient } from '@/generated/prisma/client';
import { getPaymentId, savePayment } from '@/lib/payment-table';
import { shop } from '@/lib/shop';
import { toStripeAmount } from './amounts';

type Context = RunContext<PrismaClient>;

/** `amount` is in Stripe's units. */
export interface Payment {
  paymentId: string;
  amount: number;
  currency: string;
}

/** Places an order that holds its stock for `holdMs`. A free order is confirmed at once. */
export async function holdOrder(context: Context, customerId: string, lines: Line[], holdMs: number) {
  const placed = await shop.within(context).placeOrder({ customer: { id: customerId }, lines, holdMs });
  if (!placed.ok) return context.refuse(placed.error);
  const { id: orderId, payableMinor: amountMinor, currency } = placed.value;
  if (amountMinor === 0) await shop.within(context).confirmOrder({ orderId });
  return { orderId, amountMinor, currency };
}

/** Confirms the order and returns true, or enqueues a full refund and returns false. It never refuses. */
export async function applyPayment(context: Context, orderId: string, payment: Payment): Promise<boolean> {
  const { paymentId, amount, currency } = payment;
  const before = await shop.getOrder(orderId);
  if (!before) throw new Error(`Payment ${paymentId} is for unknown order ${orderId}.`);
  if (before.currency === currency.toUpperCase() && amount >= toStripeAmount(before.payableMinor, currency)) {
    // This locks the order, even if it is refused because the order is already confirmed or cancelled.
    await shop.within(context).confirmOrder({ orderId });
    const { status, payableMinor } = (await shop.getOrder(orderId))!;
    const savedPaymentId = await getPaymentId(context.tx, orderId);
    if (savedPaymentId === paymentId) return true;
    if (status !== 'cancelled' && !savedPaymentId) {
      await savePayment(context.tx, orderId, paymentId);
      // Lines may have been cancelled since the amount was set.
      const excessAmount = amount - toStripeAmount(payableMinor, currency);
      if (excessAmount > 0) context.enqueue('refund', { paymentId, amount: excessAmount });
      return true;
    }
  }
  context.enqueue('refund', { paymentId });
  return false;
}

/** Cancels lines of an order of the customer `request.scope`, and enqueues their refund. */
export function cancelLines(orderId: string, lines: Line[], request: { requestId: string; scope: string }) {
  return shop.once.run(
    { operation: 'cancelLines', input: { orderId, lines }, ...request },
    async (context) => {
      const cancelled = await shop.within(context).cancelOrder({ orderId, customerId: request.scope, lines });
      if (!cancelled.ok) return context.refuse(cancelled.error);
      const { refundMinor, order } = cancelled.value;
      const amount = toStripeAmount(refundMinor, order.currency);
      if (amount > 0) {
        const paymentId = await getPaymentId(context.tx, orderId);
        if (!paymentId) throw new Error(`Order ${orderId} has no payment to refund.`);
        context.enqueue('refund', { paymentId, amount });
      }
      return { refundMinor };
    },
  );
}
