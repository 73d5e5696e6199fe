import { calculateTotal } from '@/lib/prices';
import { once, stock } from '@/lib/prisma';
import { chargeCard } from './payment-intents';

type Line = { id: number; quantity: number };
type Cart = { lines: Line[]; card: string };

/** Takes the stock, charges the card, and puts the stock back if the card is refused. */
export const bookAndPay = once.workflow('bookAndPay', async ({ lines, card }: Cart, step) => {
  const booked = await step.write('book', async (context) => {
    const taken = await stock.within(context).take(lines);
    if (!taken.ok) return context.refuse(taken.error);
    const total = await calculateTotal(context.tx, lines);
    const status = total.amountMinor === 0 ? 'paid' : 'held';
    return { id: (await context.tx.booking.create({ data: { status } })).id, total };
  });
  if (!booked.ok) return step.refuse(booked.error);
  const { id, total } = booked.value;
  if (total.amountMinor === 0) return { id, paymentId: null };

  const charge = await step.call('pay', ({ idempotencyKey }) =>
    chargeCard(total, card, `Booking ${id}`, idempotencyKey),
  );
  await step.write('complete', async (context) => {
    await context.tx.booking.update({ where: { id }, data: { status: charge.ok ? 'paid' : 'declined' } });
    if (charge.ok) return;
    const restocked = await stock.within(context).put(lines);
    if (!restocked.ok) throw new Error(restocked.error.message);
  });
  return charge.ok ? { id, paymentId: charge.value } : step.refuse(charge.error);
});

/** Takes the stock of an `unpaid` booking after its payment. The value is false if that is being refunded. */
export function acceptPayment(paymentId: string, id: number, lines: Line[]) {
  return once.run({ operation: 'acceptPayment', requestId: paymentId, input: null }, async (context) => {
    const { booking } = context.tx;
    const { count } = await booking.updateMany({ where: { id, status: 'unpaid' }, data: { status: 'paid' } });
    if (count === 1) {
      if ((await stock.within(context).take(lines)).ok) return true;
      await booking.update({ where: { id }, data: { status: 'sold_out' } });
    }
    // Not context.refuse, which would roll this message back and replay the refusal on every redelivery.
    context.enqueue('refund', { paymentId });
    return false;
  });
}
