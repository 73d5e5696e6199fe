import { createOnce, createStock } from 'orderonce';
import { createOwnTablesClient, createPurchase, toCart } from '../own-tables';
import type { Contender } from '../workload';

/** `once.run`, `stock.take`, a read of the prices and a nested create. */
export function start(url: string): Contender {
  const prisma = createOwnTablesClient(url);
  const once = createOnce({ prisma });
  const stock = createStock({ once, model: 'article', key: 'id', column: 'stock' });
  return {
    async execute(basket, requestId) {
      const [cart, userId] = [toCart(basket), Number(basket.customer.id)];
      const request = { operation: 'checkout', requestId, scope: userId, input: cart };
      return once.run(request, async (context) => {
        const taken = await stock.within(context).take(cart);
        if (!taken.ok) return context.refuse(taken.error);
        const articles = await prisma.article.findMany({
          where: { id: { in: cart.map(({ id }) => id) } },
          select: { id: true, price: true },
        });
        return createPurchase(prisma, userId, cart, articles);
      });
    },
  };
}
