import type { Line, WorkflowRunOptions } from 'orderonce';
import { shop } from '@/lib/shop';
import { stripe } from '@/lib/stripe';
import { holdOrder } from './orders';
import { createPaymentIntent } from './payment-intents';

const HOLD_MS = 30 * 60_000;

export const browserCheckout = shop.once.workflow('browserCheckout', async (lines: Line[], step) => {
  const order = await step.write('order', (context) => holdOrder(context, step.scope, lines, HOLD_MS));
  if (!order.ok) return step.refuse(order.error);
  const { orderId, amountMinor } = order.value;
  if (amountMinor === 0) return { orderId, paymentId: null };

  const intent = await step.call('intent', ({ idempotencyKey }) =>
    createPaymentIntent(order.value, { metadata: { orderId } }, idempotencyKey),
  );
  if (intent.ok) return { orderId, paymentId: intent.value.id };
  await step.write('release', (context) => shop.within(context).cancelOrder({ orderId }));
  return step.refuse(intent.error);
});

/** Retrieves `client_secret` outside the workflow, so that it is never stored. It is null for a free order. */
export async function startPayment(lines: Line[], request: WorkflowRunOptions) {
  const outcome = await browserCheckout.run(lines, request);
  if (!outcome.ok) return outcome;
  const { orderId, paymentId } = outcome.value;
  const clientSecret = paymentId && (await stripe.paymentIntents.retrieve(paymentId)).client_secret;
  return { ...outcome, value: { orderId, clientSecret } };
}
