import { NonRetryableError } from 'orderonce';
import Stripe from 'stripe';

const { StripeCardError, StripeError, StripeInvalidRequestError, StripeRateLimitError } = Stripe.errors;

/** `reason` is Stripe's error code or the PaymentIntent's status. `message` is for the customer. */
export function createRefusal(code: 'declined' | 'not_payable', reason: string | undefined, message: string) {
  return { ok: false, error: { code, reason: reason ?? null, message } } as const;
}

/** Returns a refusal if Stripe rejected the payment method or the amount, and rethrows any other error. */
export function convertToRefusal(error: unknown) {
  if (error instanceof StripeCardError)
    return createRefusal('declined', error.code, (error.raw as { message: string }).message);
  if (error instanceof StripeInvalidRequestError && error.statusCode === 400) {
    const { code, param } = error;
    if (param === 'amount' || param === 'payment_method' || code?.includes('payment_method'))
      return createRefusal('not_payable', code, 'This order cannot be paid with this payment method.');
  }
  return rethrowStripeError(error);
}

/** Makes a dead letter of a 400, or of a 500 stored under the idempotency key. Any other error is retried. */
export function rethrowStripeError(error: unknown): never {
  if (!(error instanceof StripeError) || error instanceof StripeRateLimitError) throw error;
  const { statusCode = 0, headers = {} } = error;
  const isStored = headers['stripe-should-retry'] === 'false' || headers['idempotent-replayed'] === 'true';
  const isPermanent = statusCode === 400 || (statusCode >= 500 && isStored);
  throw isPermanent ? new NonRetryableError(error.message, { cause: error }) : error;
}
