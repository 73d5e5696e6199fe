import { z } from 'zod';
import { createPage, cursor, pageLimit, type Page, type PageQuery } from '../../core/pagination';
import { getFirstIdAt } from '../../core/time';
import { instant, isUuid, parseOrThrow, requestId, text } from '../../core/validation';
import { defineInput } from '../command';
import { customerId, orderId } from '../fields';
import { ORDER_STATUSES, toOrders, type Order, type OrderStatus } from '../order';
import { normalizeOrderNumber } from '../order-number';
import type { OrderFilter } from '../reads';
import type { Read } from './read';

export interface OrdersQuery extends PageQuery {
  /** Only the order with this number. Case, spaces and hyphens do not matter. */
  number?: string;
  /** Only this customer's. */
  customerId?: string;
  /** Only those placed by a request with this id, in any scope. */
  requestId?: string;
  status?: OrderStatus;
  /** Placed at this time or later. A string must be an ISO time with its offset. */
  placedFrom?: Date | string;
  /** Placed before this time. */
  placedBefore?: Date | string;
}

const orderQuery = z.object({ id: orderId, options: z.strictObject({ customerId }) });

// A filter for one customer, order or request rejects an explicit `undefined`, which would match every row.
const ordersQuery = defineInput<OrdersQuery>()(
  z.strictObject({
    number: text(255).overwrite(normalizeOrderNumber).exactOptional(),
    customerId,
    requestId: requestId.exactOptional(),
    status: z.enum(ORDER_STATUSES).optional(),
    placedFrom: instant.optional(),
    placedBefore: instant.optional(),
    limit: pageLimit,
    cursor: cursor(z.guid()).optional(),
  }),
);

export async function getOrder(read: Read, givenId: string, givenOptions: object): Promise<Order | null> {
  const { id, options } = parseOrThrow(orderQuery, { id: givenId, options: givenOptions });
  if (!isUuid(id)) return null;
  return (await readOrders(read, 'shop.getOrder', { id, ...options }, 1))[0] ?? null;
}

export async function listOrders(read: Read, query: OrdersQuery): Promise<Page<Order>> {
  const { limit, cursor: lastId, placedFrom, placedBefore, ...filter } = parseOrThrow(ordersQuery, query);
  // An id starts with its order's time, so a time range is an id range.
  const fromId = placedFrom && getFirstIdAt(placedFrom);
  const [beforeId] = [lastId, placedBefore && getFirstIdAt(placedBefore)].sort();
  const orders = await readOrders(read, 'shop.listOrders', { ...filter, fromId, beforeId }, limit + 1);
  return createPage(orders, limit, ({ id }) => id);
}

async function readOrders(
  read: Read,
  operation: string,
  filter: OrderFilter,
  take: number,
): Promise<Order[]> {
  // A snapshot avoids the read that checks whether an order changed while its lines were read.
  return toOrders(
    await read(operation, (reader) => reader.searchOrders(filter, take), { useSnapshot: true }),
  );
}
