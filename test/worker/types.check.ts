// Compiled, never run: see ../once/types.long.test.ts. No topic is declared here.
import type { PrismaClient } from '../../generated/test-postgresql/client';
import { createWorker, type OrderEvent, type OutboxHandler, type Shop } from '../../src';

declare const shop: Shop<PrismaClient>;
declare const sendAnything: OutboxHandler;
declare const sendOrder: OutboxHandler<OrderEvent>;
const checkout = shop.once.workflow('checkout', async (cart: { id: string }) => cart.id);

createWorker({
  shop,
  workflows: [checkout],
  handlers: {
    email: ({ payload }) => payload as { to: string },
    other: sendAnything,
    'order.placed': ({ payload }) => payload.orderId satisfies string,
    'order.confirmed': sendOrder,
    'order.expired': sendAnything,
  },
});
createWorker({ once: shop.once });
// @ts-expect-error It needs shop or once.
createWorker({ handlers: {} });

void shop.once.drainOutbox(sendAnything, { topics: 'all' });
void shop.once.drainOutbox(({ payload }) => payload as number, { topics: ['receipt'] });
// @ts-expect-error topics is required.
void shop.once.drainOutbox(sendAnything, {});
