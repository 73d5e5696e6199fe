'use server';
import { cookies } from 'next/headers';
import { redirect } from 'next/navigation';
import { createAction, formAction, wholeNumber } from 'orderonce/next';
import { z } from 'zod';
import { getCustomerId } from '@/lib/session';
import { backend } from '@/lib/shop';

export const orderMugs = formAction({
  schema: z.object({ quantity: wholeNumber({ min: 1 }), next: z.enum(['stay', 'leave', 'pay']) }),
  scope: async () => ((await cookies()).has('expired') ? redirect('/orders?sign-in') : getCustomerId()),
  async run({ quantity, next }, request) {
    const order = { customer: { id: request.scope }, lines: [{ sku: 'MUG', quantity }] };
    const outcome = await backend().shop.placeOrder(order, request);
    if (outcome.ok && next === 'leave') redirect('/orders');
    if (outcome.ok && next === 'pay') redirect((await cookies()).get('provider')!.value);
    return outcome;
  },
});

export const orderMugsFromObject = createAction({
  schema: z.object({ quantity: z.int().max(9000, 'Enter 9000 or less.'), leave: z.boolean().optional() }),
  scope: getCustomerId,
  async run({ quantity, leave }, request) {
    const order = { customer: { id: request.scope }, lines: [{ sku: 'MUG', quantity }] };
    const outcome = await backend().shop.placeOrder(order, request);
    if (outcome.ok && leave) redirect('/orders');
    return outcome;
  },
});
