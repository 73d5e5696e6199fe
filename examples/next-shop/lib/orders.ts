import type { Order, Outcome, Refusal } from 'orderonce';
import { z } from 'zod';
import type { Delivery, Payment } from '@/generated/prisma/client';
import { backend } from './shop';

const PAGE_SIZE = 20;

/** A list's search parameters. An invalid number matches nothing, and any other invalid parameter is ignored. */
export const orderQuerySchema = z
  .object({
    number: z
      .string()
      .trim()
      .max(100)
      .regex(/^\P{C}*$/u)
      .overwrite((number) => number.replace(/^#\s*/, ''))
      .optional()
      .catch('?'),
    status: z.enum(['placed', 'fulfilled', 'cancelled']).optional().catch(undefined),
    cursor: z.guid().optional().catch(undefined),
  })
  // A number identifies one order, so it overrides the filter.
  .overwrite((query) => (query.number ? { number: query.number } : query));
export type OrderQuery = z.output<typeof orderQuerySchema>;

export type ListedOrder = Order & { delivery?: Delivery; payments: Payment[] };

export async function findOrders(
  { number, status, cursor }: OrderQuery,
  { pinnedIds = [], ...owner }: { customerId?: string; pinnedIds?: string[] } = {},
): Promise<{ orders: ListedOrder[]; nextCursor: string | null }> {
  const { shop, prisma } = backend();
  const [page, ...pinnedOrders] = await Promise.all([
    shop.listOrders({
      ...owner,
      ...(number && { number }),
      ...(status && { status }),
      cursor,
      limit: PAGE_SIZE,
    }),
    ...pinnedIds.map((id) => shop.getOrder(id)),
  ]);
  const ordersById = new Map(
    [...pinnedOrders, ...page.items].flatMap((order) => (order ? [[order.id, order]] : [])),
  );
  const where = { orderId: { in: [...ordersById.keys()] } };
  const [deliveries, payments] = await Promise.all([
    prisma.delivery.findMany({ where }),
    prisma.payment.findMany({ where }),
  ]);
  const orders = [...ordersById.values()]
    // Order ids sort by time.
    .sort((a, b) => b.id.localeCompare(a.id))
    .map((order) => ({
      ...order,
      delivery: deliveries.find(({ orderId }) => orderId === order.id),
      payments: payments.filter(({ orderId }) => orderId === order.id),
    }));
  return { orders, nextCursor: page.nextCursor };
}

/** A stored result has the order as it was placed, and it may have been cancelled since. */
export async function withCurrentOrder<Result extends Outcome<unknown, Refusal> | null>(
  result: Result,
): Promise<Result> {
  if (!result?.ok || !result.replayed) return result;
  return { ...result, value: (await backend().shop.getOrder((result.value as Order).id)) ?? result.value };
}
