import type { Json } from '../core/json';
import { parseAdjustments, serializeAdjustments, type Adjustment } from './adjustments';
import { compareLines } from './lines';
import { calculatePayable } from './refund';
import type { LineRow, OrderRow } from './tables';

export const ORDER_STATUSES = ['pending', 'placed', 'fulfilled', 'cancelled'] as const;

/** `pending`: held, and cannot ship. `placed`: something is open. Then `fulfilled`, if anything shipped. */
export type OrderStatus = (typeof ORDER_STATUSES)[number];

type Metadata = { [key: string]: Json | undefined };

export interface OrderLine {
  sku: string;
  /** Distinguishes lines of one SKU. The SKU, unless one was given. */
  key: string;
  /** The product's name when the order was placed. */
  name: string;
  /** The price given in `prices`, or else the product's at that time. */
  unitPriceMinor: number;
  quantity: number;
  fulfilled: number;
  cancelled: number;
  returned: number;
  /** How many of `cancelled` were never paid for. */
  cancelledWhileHeld: number;
  /** Whether it took stock. False if the product was `untracked` at the time. */
  tracked: boolean;
  metadata: Metadata;
}

export interface Order {
  id: string;
  /** A unique number for receipts and phone calls, such as `7K3M-9QXD-2F4B`. */
  number: string;
  /** The request that placed it. */
  requestId: string;
  status: OrderStatus;
  customer: { id: string; name: string | null; email: string | null };
  currency: string;
  /** Lines plus adjustments, as placed. Cancellations and returns do not change it. */
  totalMinor: number;
  /** What to charge: the total, less the share of what was cancelled while it was held. Refunds add up to it. */
  payableMinor: number;
  /** One for each SKU and key, sorted. */
  lines: OrderLine[];
  adjustments: Adjustment[];
  metadata: Metadata;
  location: string;
  placedAt: string;
  /** Set while the order is held, and kept if the hold was released. */
  holdExpiresAt: string | null;
  fulfilledAt: string | null;
  cancelledAt: string | null;
}

export interface OrderRows {
  orders: OrderRow[];
  lines: LineRow[];
}

export const getOpenQuantity = (line: Omit<OrderLine, 'metadata'>): number =>
  line.quantity - line.fulfilled - line.cancelled;

/** The status of an order with these lines, unless it is held. */
export function deriveStatus(lines: OrderLine[]): OrderStatus {
  if (lines.some((line) => getOpenQuantity(line) > 0)) return 'placed';
  return lines.some((line) => line.fulfilled > 0) ? 'fulfilled' : 'cancelled';
}

/** In bigint, since a sum above 2^53 could round back into range. */
export function calculateTotal({ lines, adjustments }: Pick<Order, 'lines' | 'adjustments'>): bigint {
  let total = 0n;
  for (const line of lines) total += BigInt(line.unitPriceMinor) * BigInt(line.quantity);
  for (const adjustment of adjustments) total += BigInt(adjustment.amountMinor);
  return total;
}

export function toOrders({ orders, lines }: OrderRows): Order[] {
  const linesByOrderId = new Map<string, OrderLine[]>(orders.map((order) => [order.id, []]));
  for (const { orderId, metadata, ...line } of lines) {
    linesByOrderId.get(orderId)?.push({ ...line, metadata: JSON.parse(metadata ?? '{}') });
  }
  return orders.map((row) => toOrder(row, linesByOrderId.get(row.id)!.sort(compareLines)));
}

function toOrder(row: OrderRow, lines: OrderLine[]): Order {
  const { totalMinor } = row;
  const adjustments = parseAdjustments(row.adjustments);
  return {
    id: row.id,
    number: row.number,
    requestId: row.requestId,
    status: row.status as OrderStatus,
    customer: { id: row.customerId, name: row.customerName, email: row.customerEmail },
    currency: row.currency,
    totalMinor,
    payableMinor: calculatePayable({ totalMinor, lines, adjustments }),
    lines,
    adjustments,
    metadata: JSON.parse(row.metadata ?? '{}'),
    location: row.location,
    placedAt: row.placedAt,
    holdExpiresAt: row.holdExpiresAt,
    fulfilledAt: row.fulfilledAt,
    cancelledAt: row.cancelledAt,
  };
}

const serializeMetadata = (metadata: Metadata): string | null =>
  Object.keys(metadata).length > 0 ? JSON.stringify(metadata) : null;

export const toLineRow = (orderId: string, line: OrderLine): LineRow => ({
  orderId,
  ...line,
  metadata: serializeMetadata(line.metadata),
});

export function toOrderRow(order: Order, scope: string, version: number): OrderRow {
  return {
    id: order.id,
    requestId: order.requestId,
    status: order.status,
    customerId: order.customer.id,
    customerName: order.customer.name,
    customerEmail: order.customer.email,
    totalMinor: order.totalMinor,
    currency: order.currency,
    location: order.location,
    placedAt: order.placedAt,
    holdExpiresAt: order.holdExpiresAt,
    fulfilledAt: order.fulfilledAt,
    cancelledAt: order.cancelledAt,
    adjustments: serializeAdjustments(order.adjustments),
    metadata: serializeMetadata(order.metadata),
    scope,
    version,
    number: order.number,
    fence: version,
  };
}
