import type { RequestOptions, Shop } from '../../src';
import type { PrismaClient } from '../support/create-client';

export const ONE_MUG = { customer: { id: 'ana' }, lines: [{ sku: 'MUG', quantity: 1 }] };

export async function stockMugs(shop: Shop<PrismaClient>, quantity: number): Promise<void> {
  await shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 8900, currency: 'USD' });
  if (quantity > 0) await shop.receiveStock({ lines: [{ sku: 'MUG', quantity }] });
}

/** The two APIs that order one mug. Both return the order. */
export const ORDER_MUG = {
  placeOrder: (shop: Shop<PrismaClient>, options: RequestOptions) => shop.placeOrder(ONE_MUG, options),
  'once.run': (shop: Shop<PrismaClient>, options: RequestOptions) =>
    shop.once.run({ operation: 'checkout', input: ONE_MUG, ...options }, async (context) => {
      const placed = await shop.within(context).placeOrder(ONE_MUG);
      return placed.ok ? placed.value : context.refuse(placed.error);
    }),
};

export const ORDER_METHODS = ['placeOrder', 'once.run'] as const;
