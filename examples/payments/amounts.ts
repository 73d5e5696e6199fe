/**
 * Converts ISO 4217 minor units to Stripe's `amount` (docs.stripe.com/currencies). It rounds down where Stripe
 * has less precision, so that partial refunds never add up to more than the charge.
 */
export function toStripeAmount(amountMinor: number, currency: string): number {
  const code = currency.toUpperCase();
  if (['ISK', 'UGX'].includes(code)) return amountMinor * 100;
  if (code === 'MGA') return Math.floor(amountMinor / 100);
  if (['BHD', 'JOD', 'KWD', 'OMR', 'TND'].includes(code)) return amountMinor - (amountMinor % 10);
  return amountMinor;
}
