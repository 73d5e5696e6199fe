import { z } from 'zod';
import { createPage, cursor, pageLimit, type Page, type PageQuery } from '../../core/pagination';
import { isUuid, parseOrThrow, requestId } from '../../core/validation';
import { defineInput } from '../command';
import { orderId, sku } from '../fields';
import type { MovementKind } from '../stock';
import type { Read } from './read';

export interface Movement {
  id: number;
  /** The request that made it. */
  requestId: string;
  kind: MovementKind;
  sku: string;
  location: string;
  /** The change to `onHand`. */
  delta: number;
  onHandAfter: number;
  orderId: string | null;
  reason: string | null;
  reference: string | null;
  createdAt: string;
}

export interface MovementsQuery extends PageQuery {
  sku?: string;
  /** Needs `sku` as well. */
  location?: string;
  /** Only those that this order caused. */
  orderId?: string;
  /** Only those made by a request with this id, in any scope. */
  requestId?: string;
}

const movementsQuery = defineInput<MovementsQuery>()(
  z
    .strictObject({
      sku: sku.optional(),
      location: sku.optional(),
      orderId: orderId.exactOptional(),
      requestId: requestId.exactOptional(),
      limit: pageLimit,
      cursor: cursor(z.string().regex(/^\d{1,15}$/)).optional(),
    })
    .refine((query) => !query.location || query.sku, { path: ['location'], message: 'needs a sku as well' }),
);

export async function listMovements(read: Read, query: MovementsQuery): Promise<Page<Movement>> {
  const { limit, cursor: lastId, orderId: id, ...equal } = parseOrThrow(movementsQuery, query);
  if (id !== undefined && !isUuid(id)) return { items: [], nextCursor: null };
  const filter = { ...equal, orderIds: id ? [id] : undefined, beforeId: lastId ? Number(lastId) : undefined };
  const rows = await read('shop.listMovements', (reader) => reader.searchMovements(filter, limit + 1));
  const movements = rows.map(({ scope: _scope, ...movement }) => movement as Movement);
  return createPage(movements, limit, (movement) => movement.id);
}
