// Compiled on its own, since its declaration applies to a whole program. See ../once/types.long.test.ts.
import type { PrismaClient } from '../../generated/test-postgresql/client';
import { createWorker, type OutboxHandler, type Shop } from '../../src';

declare module '../../src' {
  interface Topics {
    receipt: { orderId: string; sentAt?: Date };
    refund: number;
  }
}

declare const shop: Shop<PrismaClient>;
declare const sendRefund: OutboxHandler<number>;

void shop.once.run({ operation: 'checkout', input: null }, async (context) => {
  await shop.within(context).cancelOrder({ orderId: 'id' });
  context.enqueue('receipt', { orderId: 'id', sentAt: new Date() });
  context.enqueue('refund', 1, { delayMs: 1 });
  // @ts-expect-error The payload of another topic.
  context.enqueue('receipt', 1);
  // @ts-expect-error A misspelled topic.
  context.enqueue('reciept', { orderId: 'id' });
});

createWorker({
  shop,
  handlers: {
    receipt: ({ payload }) => payload.sentAt?.getTime(),
    refund: sendRefund,
    'order.returned': ({ payload }) => payload.refundMinor.toFixed(),
    // @ts-expect-error This event has no refund.
    'order.placed': ({ payload }) => payload.refundMinor,
  },
});
// @ts-expect-error The handler of another payload.
createWorker({ shop, handlers: { receipt: sendRefund } });
// @ts-expect-error A misspelled topic.
createWorker({ shop, handlers: { reciept() {} } });

void shop.once.drainOutbox(sendRefund, { topics: ['refund'] });
void shop.once.drainOutbox(
  (message) => (message.topic === 'refund' ? message.payload.toFixed() : message.payload.orderId),
  { topics: ['refund', 'receipt'] },
);
