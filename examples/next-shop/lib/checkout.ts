import type { Line } from 'orderonce';
import { z } from 'zod';
import { crashIfSwitchedOn, recordDecline } from './demo';
import { CARDS, charge, refund } from './provider';
import { backend } from './shop';

export const CHECKOUT = 'checkout';
const HOLD_MS = 24 * 60 * 60 * 1000;

export const buyerSchema = z.object({
  name: z
    .string('Enter your name.')
    .trim()
    .min(1, 'Enter your name.')
    .max(200, 'Shorten the name to 200 characters.'),
  address: z
    .string('Enter an address.')
    .trim()
    .min(1, 'Enter an address.')
    .max(500, 'Shorten the address to 500 characters.'),
  card: z.enum(CARDS, 'Choose a card.').default('approved'),
});

/**
 * Holds the stock, charges the card and confirms the order, each once. The form and the API share it.
 * After a crash, the customer's retry or `lib/worker.ts` resumes it.
 */
export function checkoutWorkflow() {
  const { shop } = backend();
  return shop.once.workflow(
    CHECKOUT,
    async (cart: z.output<typeof buyerSchema> & { lines: Line[] }, step) => {
      const held = await step.write('hold', async (context) => {
        const customer = { id: step.scope, name: cart.name };
        const placed = await shop
          .within(context)
          .placeOrder({ customer, lines: cart.lines, holdMs: HOLD_MS });
        if (!placed.ok) return context.refuse(placed.error);
        await context.tx.delivery.create({ data: { orderId: placed.value.id, address: cart.address } });
        return { orderId: placed.value.id, amountMinor: placed.value.totalMinor };
      });
      if (!held.ok) return step.refuse(held.error);
      const { orderId } = held.value;

      const isPaid = await step.call('charge', async ({ idempotencyKey }) => {
        const isCharged = await charge(cart.card, held.value, idempotencyKey);
        if (isCharged) crashIfSwitchedOn(step.requestId);
        else recordDecline(step.requestId);
        return isCharged;
      });
      if (!isPaid) {
        await step.write('release', async (context) => {
          await shop.within(context).cancelOrder({ orderId });
          await context.tx.delivery.update({ where: { orderId }, data: { isCardDeclined: true } });
        });
        return step.refuse({
          code: 'card_declined' as const,
          message: 'The card was declined, and nothing was charged. Try another.',
        });
      }

      const confirmed = await step.write('confirm', async (context) => {
        const order = await shop.within(context).confirmOrder({ orderId });
        return order.ok ? order.value : context.refuse(order.error);
      });
      if (confirmed.ok) return confirmed.value;
      await step.call('refund', ({ idempotencyKey }) => refund(held.value, idempotencyKey));
      return step.refuse({
        code: 'hold_ended' as const,
        message: 'The order was cancelled while you paid, and you have been refunded.',
      });
    },
  );
}
