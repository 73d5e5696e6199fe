import { NonRetryableError, type Once, type OutboxMessage } from 'orderonce';
import Stripe from 'stripe';
import type { PrismaClient } from '@/generated/prisma/client';
import { stripe } from '@/lib/stripe';
import { rethrowStripeError } from './stripe-errors';

/** `amount` is in Stripe's units. Without it, the whole payment is refunded. */
type RefundPayload = { paymentId: string; amount?: number };

export async function sendRefund({ id: messageId, payload }: OutboxMessage): Promise<void> {
  const { paymentId, amount } = payload as RefundPayload;
  const parameters = { payment_intent: paymentId, amount, metadata: { messageId } };
  try {
    // Stripe may prune an idempotency key after 24 hours. The metadata identifies the refund after that.
    const refund =
      (await findRefund(paymentId, messageId)) ??
      (await stripe.refunds.create(parameters, { idempotencyKey: messageId }));
    if (refund.status === 'failed' || refund.status === 'canceled')
      throw new NonRetryableError(describeFailure(refund));
  } catch (error) {
    if (error instanceof Stripe.errors.StripeError && error.code === 'charge_already_refunded') return;
    rethrowStripeError(error);
  }
}

/** Call this for the event `refund.failed`: a refund can fail days after Stripe accepted it. */
export async function reportRefundFailure(once: Once<PrismaClient>, refund: Stripe.Refund): Promise<void> {
  await once.run({ operation: 'refund.failed', requestId: refund.id, input: null }, (context) =>
    context.enqueue('refund.failed', describeFailure(refund)),
  );
}

/** The handler of the topic `refund.failed`. Its dead letter alerts an operator. */
export function escalateRefundFailure({ payload }: OutboxMessage): never {
  throw new NonRetryableError(payload as string);
}

async function findRefund(paymentId: string, messageId: string) {
  for await (const refund of stripe.refunds.list({ payment_intent: paymentId }))
    if (refund.metadata?.messageId === messageId) return refund;
}

function describeFailure({ id, payment_intent, status, failure_reason }: Stripe.Refund): string {
  return `Refund ${id} of ${payment_intent} has status ${status} (${failure_reason}). Repay it another way.`;
}
