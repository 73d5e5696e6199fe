import type { Request } from './history';
import type { Random } from './random';

const PRODUCT_COUNT = 300;
const HOT_PRODUCT_COUNT = 5;
const LOCATIONS = ['main', 'annex'];
const COMMAND_WEIGHTS = {
  placeOrder: 28,
  checkout: 12,
  receiveStock: 10,
  confirmOrder: 6,
  fulfilOrder: 14,
  cancelOrder: 8,
  returnOrder: 6,
  adjustStock: 5,
  countStock: 4,
  transferStock: 5,
  saveProduct: 2,
};

/** Of each ten products one is a backorder, one is untracked, and one keeps changing between strict and backorder. */
export const getStockPolicy = (sku: string): string =>
  ({ 2: 'backorder', 3: 'untracked', 4: 'changing' })[Number(sku.slice(1)) % 10] ?? 'strict';

type Inputs = Request['inputs'];

/** Generates requests, each with an original input and an altered one. */
export class Workload {
  readonly requests: Request[] = [];
  private readonly orders: any[] = [];
  private readonly heldOrders: any[] = [];
  private readonly fulfilledOrders: any[] = [];
  private readonly observedStock: { sku: string; location: string; expected: number }[] = [];

  constructor(private readonly random: Random) {}

  /** The products, with some stock for most. */
  createCatalogue(): Request[] {
    return Array.from({ length: PRODUCT_COUNT }, (_, n) =>
      this.addRequest('saveProduct', this.createProductInputs(`P${n}`)),
    );
  }

  createInitialStock(): Request {
    const lines = Array.from({ length: PRODUCT_COUNT - 50 }, (_, n) => ({
      sku: `P${n}`,
      quantity: 12,
    })).filter(({ sku }) => getStockPolicy(sku) !== 'untracked');
    return this.addRequest('receiveStock', [{ lines }, { lines: lines.slice(1) }]);
  }

  createRequest(): Request {
    for (;;) {
      const name = this.random.pickWeighted(COMMAND_WEIGHTS);
      const inputs = this.createInputs(name);
      if (inputs) return this.addRequest(name, inputs);
    }
  }

  /** An earlier request: mostly a recent one, sometimes one that may have been pruned. */
  pickPreviousRequest(): Request {
    const last = this.requests.length - 1;
    return this.requests[
      this.random.nextInteger(this.random.nextBoolean(70) ? Math.max(0, last - 60) : 0, last)
    ]!;
  }

  pickStockKey(): { sku: string; location: string } {
    return { sku: this.pickSku(), location: this.random.nextBoolean(85) ? 'main' : 'annex' };
  }

  /** Later requests act on the orders that earlier ones made. */
  recordOutcome({ name }: Request, outcome: any): void {
    if (!outcome.ok) return;
    const order = name === 'placeOrder' ? outcome.value : outcome.value?.order;
    if (name === 'placeOrder' || name === 'checkout') this.orders.push(order);
    if (name === 'placeOrder' && order.status === 'pending') this.heldOrders.push(order);
    if (name === 'fulfilOrder') this.fulfilledOrders.push(order);
  }

  recordStock(stockKey: { sku: string; location: string }, stock: { onShelf: number } | null): void {
    this.observedStock.push({ ...stockKey, expected: stock?.onShelf ?? 0 });
  }

  // Two requests share each requestId, in scopes that differ only by case.
  private addRequest(name: string, inputs: Inputs): Request {
    const n = this.requests.length;
    const request = { name, requestId: `r${n >> 1}`, scope: n % 2 ? 'Ana' : 'ana', inputs, responses: [] };
    this.requests.push(request);
    return request;
  }

  private createInputs(name: keyof typeof COMMAND_WEIGHTS): Inputs | undefined {
    const { random } = this;
    const { sku, location } = this.pickStockKey();
    switch (name) {
      case 'saveProduct':
        return this.createProductInputs(random.nextBoolean(50) ? 'P4' : sku);
      case 'receiveStock':
        return pairWithExtraLine({ lines: this.createLines(12), location });
      case 'placeOrder':
        return pairWithExtraLine({
          ...this.createOrderInput(location),
          ...(random.nextBoolean(30) && { holdMs: random.nextInteger(1, 2000) }),
        });
      case 'checkout':
        return pairWithExtraLine({
          ...this.createOrderInput(location),
          declined: random.nextBoolean(15),
          ...(random.nextBoolean(50) && { byCard: true }),
        });
      case 'transferStock':
        return pairWithExtraLine({
          lines: this.createLines(3),
          from: location,
          to: LOCATIONS.find((to) => to !== location),
        });
      case 'adjustStock': {
        const input = { sku, location, delta: random.pick([-3, -1, 1, 2]), reason: 'found or broken' };
        return [input, { ...input, delta: -input.delta }];
      }
      case 'countStock': {
        const observed = this.observedStock.pop();
        const counted = Math.max(0, (observed?.expected ?? 0) + random.nextInteger(-3, 3));
        return (
          observed && [
            { ...observed, counted },
            { ...observed, counted: counted + 1 },
          ]
        );
      }
      case 'confirmOrder': {
        const order = this.pickRecentOrder(this.heldOrders);
        return order && [{ orderId: order.id }, { orderId: order.id, customerId: order.customer.id }];
      }
      case 'fulfilOrder':
      case 'cancelOrder': {
        const order = this.pickRecentOrder(this.orders);
        if (!order) return undefined;
        const [all, part] = [{ orderId: order.id }, this.pickOrderLine(order)];
        return random.nextBoolean(50) ? [all, part] : [part, all];
      }
      case 'returnOrder': {
        const order = this.pickRecentOrder(this.fulfilledOrders);
        const input = order && { ...this.pickOrderLine(order), restock: random.nextBoolean(70) };
        return input && [input, { ...input, restock: !input.restock }];
      }
    }
  }

  private createProductInputs(sku: string): Inputs {
    const stockPolicy =
      getStockPolicy(sku) === 'changing' ? this.random.pick(['strict', 'backorder']) : getStockPolicy(sku);
    const input = {
      sku,
      name: `Product ${sku}`,
      priceMinor: this.random.nextInteger(1, 9999),
      currency: 'USD',
      stockPolicy,
    };
    return [input, { ...input, priceMinor: input.priceMinor + 1 }];
  }

  private createOrderInput(location: string): { customer: object; lines: object[]; location: string } {
    const lines = this.createLines(3).map((line) =>
      this.random.nextBoolean(25) ? { ...line, key: 'gift' } : line,
    );
    // Two lines with the same SKU share its stock.
    if (this.random.nextBoolean(15)) lines.push({ ...lines[0], key: 'duplicate' });
    return { customer: { id: `c${this.random.nextInteger(1, 50)}` }, lines, location };
  }

  private pickOrderLine(order: any): object {
    const { sku, key } = this.random.pick<any>(order.lines);
    return { orderId: order.id, lines: [{ sku, key, quantity: 1 }] };
  }

  private createLines(maxQuantity: number): object[] {
    const line = (): object => ({ sku: this.pickSku(), quantity: this.random.nextInteger(1, maxQuantity) });
    return Array.from({ length: this.random.nextInteger(1, 3) }, line);
  }

  private pickSku(): string {
    return `P${this.random.nextInteger(0, (this.random.nextBoolean(8) ? HOT_PRODUCT_COUNT : PRODUCT_COUNT) - 1)}`;
  }

  private pickRecentOrder(orders: any[]): any {
    return orders.length > 0 ? this.random.pick(orders.slice(-40)) : undefined;
  }
}

function pairWithExtraLine(input: any): Inputs {
  return [input, { ...input, lines: [...input.lines, input.lines[0]] }];
}
