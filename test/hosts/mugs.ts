import { createShop } from '../../src';
import { stockMugs } from '../cluster/mugs';
import type { PrismaClient } from '../support/create-client';

/** A shop with mugs in stock, and the reasons of its retries. */
export async function createMugShop(prisma: PrismaClient, direct: PrismaClient) {
  await stockMugs(createShop({ prisma: direct, provider: 'postgresql' }), 10);
  const retries: string[] = [];
  const onEvent = (event) => event.type === 'retry' && retries.push(event.reason);
  const initialCount = await direct.order.count();
  return {
    shop: createShop({ prisma, provider: 'postgresql', onEvent }),
    retries,
    /** Counted over the direct connection. */
    countNewOrders: async (): Promise<number> => (await direct.order.count()) - initialCount,
  };
}
