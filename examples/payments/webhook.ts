import type Stripe from 'stripe';
import { getPaymentId } from '@/lib/payment-table';
import { prisma, shop } from '@/lib/shop';
import { stripe } from '@/lib/stripe';
import { applyPayment, type Payment } from './orders';
import { reportRefundFailure } from './refunds';

/** The route handler. A throw becomes a 500, and Stripe redelivers the event. */
export async function POST(request: Request): Promise<Response> {
  const signature = request.headers.get('Stripe-Signature') ?? '';
  const event = await stripe.webhooks
    .constructEventAsync(await request.text(), signature, process.env.STRIPE_WEBHOOK_SECRET!)
    .catch(() => undefined);
  if (!event) return new Response(null, { status: 400 });

  if (event.type === 'payment_intent.succeeded') {
    const { id: paymentId, amount_received: amount, currency, metadata } = event.data.object;
    if (metadata.orderId) await receivePayment(metadata.orderId, { paymentId, amount, currency });
  }
  if (event.type === 'charge.refunded') await handleRefundedCharge(event.data.object);
  if (event.type === 'refund.failed') await reportRefundFailure(shop.once, event.data.object);
  return new Response(null, { status: 200 });
}

async function receivePayment(orderId: string, payment: Payment): Promise<void> {
  // With `input: null`, an event that describes the same payment differently is a replay, not a mismatch.
  const request = { operation: 'payment.received', requestId: payment.paymentId, input: null };
  const outcome = await shop.once.run(request, (context) => applyPayment(context, orderId, payment));
  if (!outcome.ok && outcome.error.code !== 'request_expired') throw new Error(outcome.error.message);
}

async function handleRefundedCharge(charge: Stripe.Charge): Promise<void> {
  const { payment_intent: paymentId, amount_captured: amount, currency, metadata } = charge;
  const { orderId } = metadata;
  if (!orderId || !charge.captured || !charge.refunded || typeof paymentId !== 'string') return;
  // This event may arrive before payment_intent.succeeded.
  await receivePayment(orderId, { paymentId, amount, currency });
  // The refund of a duplicate payment must not cancel the order.
  if ((await getPaymentId(prisma, orderId)) === paymentId)
    await shop.cancelOrder({ orderId }, { requestId: `refunded ${paymentId}` });
}
