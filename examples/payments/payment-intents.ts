import type Stripe from 'stripe';
import { stripe } from '@/lib/stripe';
import { toStripeAmount } from './amounts';
import { convertToRefusal, createRefusal } from './stripe-errors';

export interface Total {
  amountMinor: number;
  currency: string;
}

/** Returns the PaymentIntent's id and status, but not its `client_secret`: a step's result is stored. */
export function createPaymentIntent(
  { amountMinor, currency }: Total,
  parameters: Partial<Stripe.PaymentIntentCreateParams>,
  idempotencyKey: string,
) {
  return stripe.paymentIntents
    .create(
      {
        amount: toStripeAmount(amountMinor, currency),
        currency: currency.toLowerCase(),
        // A bank debit takes days to succeed, and would outlast the hold on the stock.
        allowed_payment_method_types: ['card'],
        ...parameters,
      },
      { idempotencyKey },
    )
    .then(({ id, status }) => ({ ok: true, value: { id, status } }) as const, convertToRefusal);
}

/** Returns the id of a payment that succeeded, or a refusal. Throws while the outcome is unknown. */
export async function chargeCard(total: Total, card: string, description: string, idempotencyKey: string) {
  // Stripe requires return_url with confirm. No customer is redirected to it.
  const parameters = { payment_method: card, confirm: true, return_url: process.env.APP_URL, description };
  const created = await createPaymentIntent(total, parameters, idempotencyKey);
  if (!created.ok) return created;
  // A retry replays the first response, so only `retrieve` sees the end of `processing`.
  const { id, status } =
    created.value.status === 'processing'
      ? await stripe.paymentIntents.retrieve(created.value.id)
      : created.value;
  if (status === 'succeeded') return { ok: true, value: id } as const;
  // `requires_action` is final too: without the client_secret, nobody can authenticate the payment.
  if (['requires_action', 'requires_payment_method', 'canceled'].includes(status))
    return createRefusal('declined', status, 'The card was not accepted.');
  throw new Error(`PaymentIntent ${id} has status ${status}, which is not final.`);
}
