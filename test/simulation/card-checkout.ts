import { hash } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { Shop } from '../../src';
import { CARD, DECLINED_CARD, createStripeClient } from '../payments/fake-stripe';
import type { PrismaClient } from '../support/create-client';
import { chargeCard } from '../workflow/checkout';
import { getRequestKey, TOP_UP } from './history';

/** Half of the requests run during a rolling deploy that renames its call, so each execution may use either name. */
function chooseStepName(requestId: string): string {
  const isDuringDeploy = hash('sha256', requestId, 'buffer')[0]! % 2 === 0;
  return isDuringDeploy && Math.random() < 0.5 ? 'charge' : 'pay';
}

/** A workflow with no write, so that deleting its rows equals a restore to before it began. */
export function defineTopUp(shop: Shop<PrismaClient>, providerPort: number) {
  const stripe = createStripeClient(providerPort);
  return shop.once.workflow(TOP_UP, (_: null, step) =>
    step.call('pay', ({ idempotencyKey }) =>
      chargeCard(stripe, { id: step.requestId, amount: 100 }, CARD, idempotencyKey),
    ),
  );
}

/** A client's checkout as a workflow. If it is paid, it leaves the same rows as the one that is a `once.run`. */
export function defineCardCheckout(shop: Shop<PrismaClient>, providerPort: number) {
  const stripe = createStripeClient(providerPort);
  return shop.once.workflow('checkout', async ({ declined, ...input }: any, step) => {
    delete input.byCard;
    const placed = await step.write('order', async (context) => {
      const outcome = await shop.within(context).placeOrder(input);
      return outcome.ok ? outcome.value : context.refuse(outcome.error);
    });
    if (!placed.ok) return step.refuse(placed.error);
    const order = placed.value;
    // A replay that picked the other winner would pay under another key.
    const route = await Promise.race(
      ['north', 'south'].map((name) => step.call(`probe ${name}`, () => delay(Math.random() * 10, name))),
    );
    const paymentId = await step.call(`${chooseStepName(step.requestId)} ${route}`, ({ idempotencyKey }) =>
      chargeCard(
        stripe,
        { id: order.id, amount: order.totalMinor },
        declined ? DECLINED_CARD : CARD,
        idempotencyKey,
      ),
    );
    if (paymentId === null) {
      const released = await step.write('release', async (context) => {
        const outcome = await shop.within(context).cancelOrder({ orderId: order.id });
        return outcome.ok ? outcome.value : context.refuse(outcome.error);
      });
      if (!released.ok) return step.refuse(released.error);
      return step.refuse({
        code: 'declined',
        message: 'The card was declined.',
        order,
        release: released.value,
      });
    }
    await step.write('note', async ({ tx, enqueue }) => {
      const key = getRequestKey(step);
      await tx.account.create({
        data: { name: Buffer.from(key).toString('hex'), notes: { create: { text: key } } },
      });
      enqueue('confirmation', { key, orderId: order.id });
    });
    return { order, paymentId };
  });
}
