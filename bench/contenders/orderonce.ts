import { createShop } from 'orderonce';
import { createClient } from '../client';
import { POOL_SIZE, type Contender, type ContenderOptions } from '../workload';

/** Default settings, and the pool settings of the README. */
export function start(url: string, { withMessage }: ContenderOptions = {}): Contender {
  const shop = createShop({
    prisma: createClient(url, { size: POOL_SIZE }),
    events: withMessage ? ['order.placed'] : [],
  });
  return { execute: (basket, requestId) => shop.placeOrder(basket, { requestId }) };
}
