import { getStockPolicy } from './workload';

/** A request whose outcome was `ok`. */
export interface Effect {
  name: string;
  key: string;
  input: any;
  value: any;
}

interface Line {
  quantity: number;
  fulfilled: number;
  cancelled: number;
  returned: number;
}

interface Order {
  key: string;
  location: string;
  totalMinor: number;
  /** Placed with a hold, and never confirmed. */
  held: boolean;
  /** By SKU and key. */
  lines: Map<string, Line>;
  /** The sum of the refunds in its responses. */
  refunded: number;
}

const COUNTERS: Record<string, keyof Line | undefined> = {
  fulfilOrder: 'fulfilled',
  cancelOrder: 'cancelled',
  returnOrder: 'returned',
};

export const getLineKey = ({ sku, key = sku }: { sku: string; key?: string }): string => `${sku} ${key}`;

/** The quantities of lines, summed by SKU. */
function sumBySku(quantities: Iterable<readonly [string, number]>): Map<string, number> {
  const sums = new Map<string, number>();
  for (const [name, quantity] of quantities) {
    const sku = name.split(' ')[0]!;
    sums.set(sku, (sums.get(sku) ?? 0) + quantity);
  }
  return sums;
}

const getOpenQuantity = (line: Line): number => line.quantity - line.fulfilled - line.cancelled;

/** What the tables must hold if each effect happened once. Effects commute, so their commit order is not needed. */
export class Model {
  readonly stock = new Map<string, { onHand: number; toShip: number }>();
  readonly orders = new Map<string, Order>();
  readonly prices = new Map<string, number[]>();
  readonly movements: string[] = [];
  releaseCount = 0;

  /** `effects` are in the order that their requests were made, so an order comes before its changes. */
  constructor(effects: Effect[]) {
    for (const effect of effects) this.apply(effect);
  }

  /** Cancels the open quantities of a held order. Returns whether there were any. */
  release(orderId: string): boolean {
    const { lines, location } = this.orders.get(orderId)!;
    const open = [...lines].filter(([, line]) => getOpenQuantity(line) > 0);
    for (const [sku, quantity] of sumBySku(open.map(([name, line]) => [name, getOpenQuantity(line)]))) {
      this.applyMovement(`release ${orderId}`, sku, location, quantity, -quantity);
    }
    for (const [, line] of open) line.cancelled += getOpenQuantity(line);
    if (open.length > 0) this.releaseCount++;
    return open.length > 0;
  }

  getStatus(orderId: string): string {
    const { lines, held } = this.orders.get(orderId)!;
    if ([...lines.values()].some((line) => getOpenQuantity(line) > 0)) return held ? 'pending' : 'placed';
    return [...lines.values()].some((line) => line.fulfilled > 0) ? 'fulfilled' : 'cancelled';
  }

  private apply({ name, key, input, value }: Effect): void {
    const { sku: inputSku, location = 'main' } = input;
    // Only a fulfilment or cancellation without `lines` takes its quantities from the response.
    const quantities = new Map<string, number>();
    for (const line of input.lines ?? (/fulfil|cancel/.test(name) ? value.lines : [])) {
      quantities.set(getLineKey(line), (quantities.get(getLineKey(line)) ?? 0) + line.quantity);
    }
    const order = this.orders.get(input.orderId)!;

    if (name === 'saveProduct')
      this.prices.set(inputSku, [...(this.prices.get(inputSku) ?? []), input.priceMinor]);
    if (name === 'adjustStock') this.applyMovement(key, inputSku, location, input.delta);
    if (name === 'countStock') this.applyMovement(key, inputSku, location, input.counted - input.expected);
    if (name === 'confirmOrder') order.held = false;
    if (name === 'placeOrder' || name === 'checkout') {
      const { id, totalMinor } = value.order ?? value;
      const lines = new Map<string, Line>();
      this.orders.set(id, { key, location, totalMinor, held: 'holdMs' in input, lines, refunded: 0 });
      for (const [line, quantity] of quantities)
        lines.set(line, { quantity, fulfilled: 0, cancelled: 0, returned: 0 });
      for (const [sku, quantity] of sumBySku(quantities))
        this.applyMovement(key, sku, location, -quantity, quantity);
    }
    const counter = COUNTERS[name];
    if (counter) {
      for (const [line, quantity] of quantities) order.lines.get(line)![counter] += quantity;
      order.refunded += value.refundMinor ?? 0;
    }

    for (const [sku, quantity] of sumBySku(quantities)) {
      if (name === 'receiveStock') this.applyMovement(key, sku, location, quantity);
      if (name === 'transferStock') {
        this.applyMovement(key, sku, input.from, -quantity);
        this.applyMovement(key, sku, input.to, quantity);
      }
      if (name === 'fulfilOrder') {
        this.applyMovement(key, sku, order.location, 0, -quantity);
      }
      if (name === 'cancelOrder') {
        this.applyMovement(key, sku, order.location, quantity, -quantity);
      }
      if (name === 'returnOrder') {
        this.applyMovement(key, sku, order.location, input.restock ? quantity : 0);
      }
    }
  }

  private applyMovement(key: string, sku: string, location: string, onHand: number, toShip = 0): void {
    if (getStockPolicy(sku) === 'untracked') return;
    const stockKey = `${sku}@${location}`;
    const before = this.stock.get(stockKey) ?? { onHand: 0, toShip: 0 };
    this.stock.set(stockKey, { onHand: before.onHand + onHand, toShip: before.toShip + toShip });
    if (onHand !== 0) this.movements.push(`${key} ${stockKey} ${onHand}`);
  }
}
