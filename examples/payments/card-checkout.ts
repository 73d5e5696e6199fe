import type { Line } from 'orderonce';
import { shop } from '@/lib/shop';
import { toStripeAmount } from './amounts';
import { applyPayment, holdOrder } from './orders';
import { chargeCard } from './payment-intents';

type Cart = { lines: Line[]; card: string };

// Longer than the 23 hours for which the workflow retries a call.
const HOLD_MS = 24 * 3_600_000;

export const cardCheckout = shop.once.workflow('cardCheckout', async ({ lines, card }: Cart, step) => {
  const order = await step.write('order', (context) => holdOrder(context, step.scope, lines, HOLD_MS));
  if (!order.ok) return step.refuse(order.error);
  const { orderId, amountMinor, currency } = order.value;
  if (amountMinor === 0) return { orderId, paymentId: null };

  const charge = await step.call('pay', ({ idempotencyKey }) =>
    chargeCard(order.value, card, orderId, idempotencyKey),
  );
  if (!charge.ok) {
    await step.write('release', (context) => shop.within(context).cancelOrder({ orderId }));
    return step.refuse(charge.error);
  }

  const payment = { paymentId: charge.value, amount: toStripeAmount(amountMinor, currency), currency };
  const applied = await step.write('confirm', (context) => applyPayment(context, orderId, payment));
  if (applied.ok && applied.value) return { orderId, paymentId: charge.value };
  return step.refuse({ code: 'hold_expired', message: 'The order expired. The payment will be refunded.' });
});
