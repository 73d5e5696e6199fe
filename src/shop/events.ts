// The messages that commands enqueue. A payload holds ids, quantities and amounts, so erasure need not change it.
// The payloads are type aliases because an interface is not assignable to `StoredValue`.
import { getOpenQuantity, type Order, type OrderStatus } from './order';

/** The order as the command left it. */
export type OrderEvent = {
  orderId: string;
  number: string;
  customerId: string;
  status: OrderStatus;
  location: string;
  currency: string;
  totalMinor: number;
  payableMinor: number;
  /** The units that the command placed, confirmed, fulfilled, cancelled, returned or released. */
  lines: { sku: string; key: string; quantity: number; unitPriceMinor: number }[];
};

export type RefundEvent = OrderEvent & {
  /** The command's `refundMinor`. */
  refundMinor: number;
};

export type StockEvent = {
  /** The order that caused the change, if any. */
  orderId: string | null;
  /** Each level as the command left it. `delta` is the change to `onHand`. */
  levels: { sku: string; location: string; delta: number; onHand: number; toShip: number; onShelf: number }[];
};

/** The payload of each topic that `createShop({ events })` can list. */
export type ShopEvents = {
  'order.placed': OrderEvent;
  'order.confirmed': OrderEvent;
  'order.fulfilled': OrderEvent;
  'order.cancelled': RefundEvent;
  'order.returned': RefundEvent;
  'order.expired': OrderEvent;
  'stock.changed': StockEvent;
};

export type ShopTopic = (typeof SHOP_TOPICS)[number];

export const SHOP_TOPICS = [
  'order.placed',
  'order.confirmed',
  'order.fulfilled',
  'order.cancelled',
  'order.returned',
  'order.expired',
  'stock.changed',
] as const satisfies (keyof ShopEvents)[];

/** `createPayload` is called only if the shop lists `topic`. */
export type PendingEvent = {
  [Topic in ShopTopic]: { topic: Topic; createPayload(): ShopEvents[Topic] };
}[ShopTopic];

/** Without `lines`, the payload lists the open units of `order`. */
export function createOrderEvent(order: Order, lines = listOpenLines(order)): OrderEvent {
  const { id: orderId, number, customer, status, location, currency, totalMinor, payableMinor } = order;
  return {
    orderId,
    number,
    customerId: customer.id,
    status,
    location,
    currency,
    totalMinor,
    payableMinor,
    lines,
  };
}

export const createRefundEvent = (change: {
  order: Order;
  lines: OrderEvent['lines'];
  refundMinor: number;
}): RefundEvent => ({ ...createOrderEvent(change.order, change.lines), refundMinor: change.refundMinor });

const listOpenLines = ({ lines }: Order): OrderEvent['lines'] =>
  lines
    .map((line) => ({
      sku: line.sku,
      key: line.key,
      quantity: getOpenQuantity(line),
      unitPriceMinor: line.unitPriceMinor,
    }))
    .filter(({ quantity }) => quantity > 0);
