// The PaymentIntents, Refunds and Events of a fake Stripe account. Names are checked against the `stripe`
// package's types. The rules come from those types' comments and from these pages of docs.stripe.com:
// /currencies, /api/errors and /changelog/2023-08-16/automatic-payment-methods.
import { randomUUID } from 'node:crypto';
import type Stripe from 'stripe';

export const CARD = 'pm_card_visa';
export const DECLINED_CARD = 'pm_card_chargeDeclined';
export const AUTHENTICATION_CARD = 'pm_card_authenticationRequired';
export const PROCESSING_CARD = 'pm_card_processing';
export const BANK_ACCOUNT = 'pm_usBankAccount_success';

/** Each payment method's type, and the status in which confirmation leaves a PaymentIntent. */
const PAYMENT_METHODS = new Map<string, { type: string; status: Stripe.PaymentIntent.Status }>([
  [CARD, { type: 'card', status: 'succeeded' }],
  [DECLINED_CARD, { type: 'card', status: 'requires_payment_method' }],
  [AUTHENTICATION_CARD, { type: 'card', status: 'requires_action' }],
  [PROCESSING_CARD, { type: 'card', status: 'processing' }],
  [BANK_ACCOUNT, { type: 'us_bank_account', status: 'processing' }],
]);

/** The types enabled in the Dashboard. `klarna` redirects the customer. */
const ENABLED_TYPES = ['card', 'us_bank_account', 'klarna'];

/** `amount` must be a multiple of this. The rule for three-decimal currencies is from an older /currencies. */
const AMOUNT_INCREMENTS: Record<string, number> = { isk: 100, ugx: 100, kwd: 10 };

const INTENT_PARAMETERS = [
  'allowed_payment_method_types',
  'amount',
  'automatic_payment_methods',
  'confirm',
  'currency',
  'description',
  'error_on_requires_action',
  'metadata',
  'payment_method',
  'return_url',
] satisfies (keyof Stripe.PaymentIntentCreateParams)[];

const REFUND_PARAMETERS = [
  'amount',
  'metadata',
  'payment_intent',
] satisfies (keyof Stripe.RefundCreateParams)[];

type ErrorBody = Pick<
  Stripe.PaymentIntent.LastPaymentError,
  'type' | 'code' | 'decline_code' | 'message' | 'param'
>;

type PaymentIntent = Pick<
  Stripe.PaymentIntent,
  | 'id'
  | 'object'
  | 'amount'
  | 'amount_received'
  | 'client_secret'
  | 'currency'
  | 'description'
  | 'last_payment_error'
  | 'metadata'
  | 'payment_method_types'
  | 'status'
>;

type Refund = Pick<
  Stripe.Refund,
  'id' | 'object' | 'amount' | 'currency' | 'failure_reason' | 'metadata' | 'payment_intent' | 'status'
>;

/** A successful payment. `id` is its PaymentIntent's, and `key` the idempotency key that created that. */
export interface Charge {
  id: string;
  amount: number;
  currency: string;
  orderId: string | null;
  key: string;
}

export class ApiError extends Error {
  constructor(
    readonly statusCode: number,
    readonly body: ErrorBody & { payment_intent?: PaymentIntent },
  ) {
    super(body.message);
  }
}

const DECLINE: ErrorBody = {
  type: 'card_error',
  code: 'card_declined',
  decline_code: 'generic_decline',
  message: 'Your card was declined.',
};

const createId = (prefix: string) => `${prefix}_${randomUUID().replaceAll('-', '')}`;

export function rejectRequest(
  message: string,
  code?: ErrorBody['code'],
  param?: string,
  statusCode = 400,
): never {
  throw new ApiError(statusCode, { type: 'invalid_request_error', message, code, param });
}

function assertKnownParameters(form: URLSearchParams, knownNames: string[]): void {
  for (const name of form.keys())
    if (!knownNames.includes(name.split('[')[0]!))
      rejectRequest(`Received unknown parameter: ${name}`, 'parameter_unknown', name);
}

/** Parses the parameters `name[key]=value`. */
function parseHash(form: URLSearchParams, name: string): Record<string, string> {
  const entries = [...form].filter(([key]) => key.startsWith(`${name}[`));
  return Object.fromEntries(entries.map(([key, value]) => [key.slice(name.length + 1, -1), value]));
}

function parseAmount(form: URLSearchParams, currency: string): number {
  if (!/^\d+$/.test(form.get('amount') ?? ''))
    rejectRequest(`Invalid integer: ${form.get('amount')}`, 'parameter_invalid_integer', 'amount');
  const [amount, increment] = [Number(form.get('amount')), AMOUNT_INCREMENTS[currency] ?? 1];
  if (amount % increment !== 0)
    rejectRequest(`Amounts in ${currency} must be evenly divisible by ${increment}.`, undefined, 'amount');
  return amount;
}

/** Stripe does not document that `allowed_payment_method_types` lifts these rules, so here it does not. */
function assertConfirmable(form: URLSearchParams): void {
  if (!form.has('return_url') && form.get('automatic_payment_methods[allow_redirects]') !== 'never')
    rejectRequest('A `return_url` must be specified, since some payment methods may redirect.');
  if (form.has('error_on_requires_action'))
    rejectRequest('`error_on_requires_action` cannot be used with automatic payment methods.');
  if (!PAYMENT_METHODS.has(form.get('payment_method') ?? ''))
    rejectRequest('No such PaymentMethod.', 'resource_missing', 'payment_method');
}

export class FakeStripeAccount {
  readonly paymentIntents = new Map<string, PaymentIntent>();
  readonly charges: Charge[] = [];
  readonly refunds: Refund[] = [];
  /** Oldest first. Each holds a snapshot of its object. A test delivers them to the webhook. */
  readonly events: { id: string; object: 'event'; type: Stripe.Event.Type; data: { object: object } }[] = [];
  /** Stripe's is 50 for USD. */
  minimumAmount = 50;
  /** The status in which refunds are created. */
  refundStatus: 'succeeded' | 'pending' | 'failed' = 'succeeded';

  private readonly keysByIntentId = new Map<string, string>();

  /** Validates the parameters of `POST /v1/payment_intents`, and returns the function that executes it. */
  preparePaymentIntent(form: URLSearchParams, key: string): () => PaymentIntent {
    assertKnownParameters(form, INTENT_PARAMETERS);
    const currency = form.get('currency') ?? '';
    if (!/^[a-z]{3}$/.test(currency)) rejectRequest(`Invalid currency: ${currency}`, undefined, 'currency');
    const amount = parseAmount(form, currency);
    if (amount < this.minimumAmount)
      rejectRequest(`Amount must be at least ${this.minimumAmount}.`, 'amount_too_small', 'amount');
    if (amount > 99_999_999)
      rejectRequest('Amount must have at most 8 digits.', 'amount_too_large', 'amount');
    const shouldConfirm = form.get('confirm') === 'true';
    if (shouldConfirm) assertConfirmable(form);
    else if (form.has('return_url')) rejectRequest('`return_url` requires `confirm=true`.');
    const allowedTypes = Object.values(parseHash(form, 'allowed_payment_method_types'));

    return () => {
      const id = createId('pi');
      const intent: PaymentIntent = {
        id,
        object: 'payment_intent',
        amount,
        amount_received: 0,
        client_secret: `${id}_${createId('secret')}`,
        currency,
        description: form.get('description'),
        last_payment_error: null,
        metadata: parseHash(form, 'metadata'),
        payment_method_types: allowedTypes.length > 0 ? allowedTypes : ENABLED_TYPES,
        status: 'requires_payment_method',
      };
      this.paymentIntents.set(id, intent);
      this.keysByIntentId.set(id, key);
      return shouldConfirm ? this.confirmPaymentIntent(intent, form.get('payment_method')!) : intent;
    };
  }

  /** Validates the parameters of `POST /v1/refunds`, and returns the function that executes it. */
  prepareRefund(form: URLSearchParams): () => Refund {
    assertKnownParameters(form, REFUND_PARAMETERS);
    const intent = this.getPaymentIntent(form.get('payment_intent') ?? '', 400);
    const requestedAmount = form.has('amount') ? parseAmount(form, intent.currency) : undefined;
    if (requestedAmount === 0)
      rejectRequest('Invalid positive integer', 'parameter_invalid_integer', 'amount');

    return () => {
      if (intent.status !== 'succeeded') rejectRequest('This PaymentIntent has no successful charge.');
      const refundableAmount = this.getRefundableAmount(intent);
      if (refundableAmount === 0)
        rejectRequest('Charge has already been refunded.', 'charge_already_refunded');
      const amount = requestedAmount ?? refundableAmount;
      if (amount > refundableAmount)
        rejectRequest('Refund amount is greater than unrefunded amount on charge.', undefined, 'amount');
      const refund: Refund = {
        id: createId('re'),
        object: 'refund',
        amount,
        currency: intent.currency,
        metadata: parseHash(form, 'metadata'),
        payment_intent: intent.id,
        status: this.refundStatus,
      };
      this.refunds.push(refund);
      if (refund.status === 'failed') this.failRefund(refund);
      else this.emitChargeEvent('charge.refunded', intent);
      return refund;
    };
  }

  getPaymentIntent(id: string, missingStatusCode = 404): PaymentIntent {
    return (
      this.paymentIntents.get(id) ??
      rejectRequest(`No such payment_intent: ${id}`, 'resource_missing', 'intent', missingStatusCode)
    );
  }

  /** Returns one page, newest first. */
  listRefunds(query: URLSearchParams): Pick<Stripe.ApiList<Refund>, 'object' | 'data' | 'has_more'> {
    const paymentId = query.get('payment_intent');
    const refunds = this.refunds.filter((refund) => !paymentId || refund.payment_intent === paymentId);
    refunds.reverse();
    const startIndex = refunds.findIndex(({ id }) => id === query.get('starting_after')) + 1;
    const endIndex = startIndex + Number(query.get('limit') ?? 10);
    return { object: 'list', data: refunds.slice(startIndex, endIndex), has_more: endIndex < refunds.length };
  }

  /** Confirms a PaymentIntent as Stripe.js does. */
  confirmInBrowser(clientSecret: string, paymentMethodId = CARD): PaymentIntent {
    const intent = this.paymentIntents.values().find((candidate) => candidate.client_secret === clientSecret);
    return this.confirmPaymentIntent(intent ?? rejectRequest('Invalid client_secret.'), paymentMethodId);
  }

  /** Ends a payment attempt, such as one that is `processing`. */
  completePayment(intent: PaymentIntent, isSuccessful: boolean): void {
    if (!isSuccessful) {
      Object.assign(intent, { status: 'requires_payment_method', last_payment_error: DECLINE });
      return this.emitEvent('payment_intent.payment_failed', intent);
    }
    const { id, amount, currency, metadata } = intent;
    Object.assign(intent, { status: 'succeeded', amount_received: amount, last_payment_error: null });
    const key = this.keysByIntentId.get(id)!;
    this.charges.push({ id, amount, currency, orderId: metadata.orderId ?? null, key });
    this.emitChargeEvent('charge.succeeded', intent);
    this.emitEvent('payment_intent.succeeded', intent);
  }

  failRefund(refund: Refund): void {
    Object.assign(refund, { status: 'failed', failure_reason: 'expired_or_canceled_card' });
    this.emitEvent('refund.failed', refund);
  }

  private confirmPaymentIntent(intent: PaymentIntent, paymentMethodId: string): PaymentIntent {
    const { type, status } = PAYMENT_METHODS.get(paymentMethodId)!;
    if (intent.status !== 'requires_payment_method')
      rejectRequest(
        `This PaymentIntent has a status of ${intent.status}.`,
        'payment_intent_unexpected_state',
      );
    if (!intent.payment_method_types.includes(type))
      rejectRequest(`The type ${type} is not allowed.`, 'payment_intent_incompatible_payment_method');
    if (status === 'processing' || status === 'requires_action') intent.status = status;
    else this.completePayment(intent, status === 'succeeded');
    if (status === 'requires_payment_method') throw new ApiError(402, { ...DECLINE, payment_intent: intent });
    return intent;
  }

  private getRefundableAmount({ id, amount_received }: PaymentIntent): number {
    return this.refunds
      .filter((refund) => refund.payment_intent === id && refund.status !== 'failed')
      .reduce((remainder, refund) => remainder - refund.amount, amount_received);
  }

  private emitChargeEvent(type: Stripe.Event.Type, intent: PaymentIntent): void {
    this.emitEvent(type, {
      id: intent.id.replace('pi_', 'ch_'),
      object: 'charge',
      amount_captured: intent.amount_received,
      captured: true,
      currency: intent.currency,
      metadata: intent.metadata,
      payment_intent: intent.id,
      refunded: this.getRefundableAmount(intent) === 0,
    } satisfies Partial<Stripe.Charge>);
  }

  private emitEvent(type: Stripe.Event.Type, object: object): void {
    this.events.push({
      id: createId('evt'),
      object: 'event',
      type,
      data: { object: structuredClone(object) },
    });
  }
}
