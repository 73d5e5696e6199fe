'use server';
import { refresh } from 'next/cache';
import type { Line } from 'orderonce';
import { formAction, wholeNumber, type ScopedRequest } from 'orderonce/next';
import { z } from 'zod';
import { buyerSchema, CHECKOUT, checkoutWorkflow } from '@/lib/checkout';
import { getDemo, getPanel, runWithDemoFaults } from '@/lib/demo';
import { withCurrentOrder } from '@/lib/orders';
import { pinOrder } from '@/lib/pinned-orders';
import { refundWorkflow } from '@/lib/refunds';
import { returnWorkflow } from '@/lib/returns';
import { getCustomerId, getStaffId } from '@/lib/session';
import { backend } from '@/lib/shop';

const orderSchema = z.object({ orderId: z.guid() });

/** A quantity field, whose name is its SKU. */
const quantitySchema = z.preprocess((value) => value || '0', wholeNumber({ max: 9999 }));

const createLines = (quantities: Record<string, number>): Line[] =>
  Object.entries(quantities)
    .map(([sku, quantity]) => ({ sku, quantity }))
    .filter((line) => line.quantity > 0);

const cartSchema = buyerSchema
  // The button that shows the total in a browser without JavaScript.
  .extend({
    review: z.never('Nothing has been ordered yet. Check the total, then place the order.').optional(),
  })
  .catchall(quantitySchema)
  .transform(({ name, address, card, review: _review, ...quantities }) => ({
    name,
    address,
    card,
    lines: createLines(quantities),
  }))
  .refine(({ lines }) => lines.length > 0, 'Choose at least one product.');

const returnSchema = orderSchema
  .catchall(quantitySchema)
  .transform(({ orderId, ...quantities }) => ({ orderId, lines: createLines(quantities) }))
  .refine(({ lines }) => lines.length > 0, 'Enter how many came back.');

const deliverySchema = z.object({
  sku: z.string(),
  quantity: wholeNumber({ min: 1, max: 9999 }),
  reference: z.string().max(200, 'Shorten the note to 200 characters.'),
});

/** Runs a write, and includes the updated page in the action's response. */
async function writeAndRefresh<Outcome>(
  request: ScopedRequest,
  write: () => Promise<Outcome>,
): Promise<Outcome> {
  const outcome = await runWithDemoFaults(request, write).catch((error: unknown) => {
    // Only to update the demo panel. With the database down, a refresh would wait for a second timeout.
    if (getDemo()) refresh();
    throw error;
  });
  refresh();
  return outcome;
}

export const checkout = formAction({
  schema: cartSchema,
  scope: getCustomerId,
  run: async (cart, request) =>
    writeAndRefresh(request, () => checkoutWorkflow().run(cart, request)).then(withCurrentOrder),
  lookup: async (request) =>
    backend()
      .shop.once.get({ operation: CHECKOUT, ...request })
      .then(withCurrentOrder),
});

export const cancelOrder = formAction({
  schema: orderSchema,
  scope: getCustomerId,
  run: async ({ orderId }, request) =>
    writeAndRefresh(request, () => refundWorkflow().run({ orderId, customerId: request.scope }, request)),
});

export const shipOrder = formAction({
  schema: orderSchema,
  scope: getStaffId,
  async run(order, request) {
    const outcome = await writeAndRefresh(request, () => backend().shop.fulfilOrder(order, request));
    await pinOrder(order.orderId);
    return outcome;
  },
});

export const returnItems = formAction({
  schema: returnSchema,
  scope: getStaffId,
  run: async (items, request) => writeAndRefresh(request, () => returnWorkflow().run(items, request)),
});

export const receiveDelivery = formAction({
  schema: deliverySchema,
  scope: getStaffId,
  run: async ({ reference, ...line }, request) =>
    writeAndRefresh(request, () => backend().shop.receiveStock({ lines: [line], reference }, request)),
  lookup: async (request) => backend().shop.once.get({ operation: 'shop.receiveStock', ...request }),
});

export async function toggleSwitch(data: FormData): Promise<void> {
  const switches = getPanel(await getCustomerId())?.switches;
  const name = data.get('switch');
  if (switches && (name === 'commit' || name === 'crash')) switches[name] = !switches[name];
  refresh();
}
