import type Stripe from 'stripe';
import type { Shop, WorkflowOptions } from '../../src';
import type { PrismaClient } from '../support/create-client';

export interface Cart {
  sku: string;
  quantity: number;
  card: string;
}

interface Options extends WorkflowOptions {
  name?: string;
  /** Awaited at each point where a test can interrupt the workflow. */
  onCheckpoint?: (point: string) => unknown;
}

/** Returns the payment's id, or null if the card is declined. */
export function chargeCard(
  stripe: Stripe,
  order: { id: string; amount: number },
  card: string,
  idempotencyKey: string,
): Promise<string | null> {
  const parameters = { amount: order.amount, currency: 'usd', payment_method: card, confirm: true };
  const automatic_payment_methods = { enabled: true, allow_redirects: 'never' } as const;
  return stripe.paymentIntents
    .create({ ...parameters, automatic_payment_methods, metadata: { orderId: order.id } }, { idempotencyKey })
    .then(
      ({ id }) => id,
      (error) => (error.type === 'StripeCardError' ? null : Promise.reject(error)),
    );
}

/** Holds an order, charges the card, and then confirms the order or releases its stock. */
export function defineCheckout(
  shop: Shop<PrismaClient>,
  stripe: Stripe,
  { name, onCheckpoint, ...options }: Options = {},
) {
  return shop.once.workflow(
    name ?? 'checkout',
    async ({ sku, quantity, card }: Cart, step) => {
      await onCheckpoint?.('before order');
      const order = await step.write('order', async (context) => {
        const input = { customer: { id: '42' }, lines: [{ sku, quantity }], holdMs: 48 * 3_600_000 };
        const placed = await shop.within(context).placeOrder(input);
        await onCheckpoint?.('in order');
        return placed.ok
          ? { id: placed.value.id, amount: placed.value.totalMinor }
          : context.refuse(placed.error);
      });
      if (!order.ok) return step.refuse(order.error);
      const orderId = order.value.id;

      await onCheckpoint?.('after order');
      const paymentId = await step.call('pay', async ({ idempotencyKey }) => {
        const charged = await chargeCard(stripe, order.value, card, idempotencyKey);
        await onCheckpoint?.('in pay');
        return charged;
      });
      await onCheckpoint?.('after pay');
      if (paymentId === null) {
        await step.write(
          'release',
          async (context) => void (await shop.within(context).cancelOrder({ orderId })),
        );
        await onCheckpoint?.('after release');
        return step.refuse({ code: 'declined', message: 'The card was declined.' });
      }

      await step.write('confirm', async (context) => {
        await shop.within(context).confirmOrder({ orderId });
        context.enqueue('receipt', { orderId, paymentId });
        await onCheckpoint?.('in confirm');
      });
      await onCheckpoint?.('after confirm');
      return { orderId, paymentId };
    },
    options,
  );
}
