import type { Shop } from 'orderonce';
import { getMedian } from './statistics';
import { createBasket, createRequestId } from './workload';

const LINE_COUNTS = [1, 20, 1000];

/** Returns the median latency of every command and query, by its name and number of lines. */
export async function timeOperations(shop: Shop<unknown>): Promise<Map<string, number>> {
  const samples = new Map<string, number[]>();
  async function timeCall<Result>(name: string, call: () => Promise<Result>): Promise<Result> {
    const startedAt = performance.now();
    const result = await call();
    samples.set(name, [...(samples.get(name) ?? []), performance.now() - startedAt]);
    if (Object(result).ok === false) throw new Error(`${name}: ${JSON.stringify(result)}`);
    return result;
  }

  async function timeOrderLifecycle(size: number): Promise<void> {
    const timeSizedCall = <Result>(name: string, call: () => Promise<Result>): Promise<Result> =>
      timeCall(`${name}, ${size}`, call);
    const [basket, requestId] = [createBasket({ size }), createRequestId()];
    const { lines } = basket;
    await timeSizedCall('receiveStock', () => shop.receiveStock({ lines }));
    await timeSizedCall('transferStock', () => shop.transferStock({ lines, from: 'main', to: 'annex' }));
    const placeOrder = () => shop.placeOrder({ ...basket, holdMs: 60_000 }, { requestId });
    const orderId: string = Object(await timeSizedCall('placeOrder', placeOrder)).value.id;
    await timeSizedCall('replay', placeOrder);
    await timeSizedCall('getOrder', () => shop.getOrder(orderId));
    await timeSizedCall('confirmOrder', () => shop.confirmOrder({ orderId }));
    await timeSizedCall('fulfilOrder', () => shop.fulfilOrder({ orderId }));
    await timeSizedCall('returnOrder', () => shop.returnOrder({ orderId, lines, restock: true }));
    const nestedOrder = await timeSizedCall('placeOrder within once.run', () =>
      shop.once.run({ operation: 'checkout', input: null }, async (context): Promise<string> => {
        return Object(await shop.within(context).placeOrder(basket)).value.id;
      }),
    );
    await timeSizedCall('cancelOrder', () => shop.cancelOrder({ orderId: Object(nestedOrder).value }));
    await shop.placeOrder({ ...basket, holdMs: 1 });
    await timeSizedCall('releaseExpired', () => shop.releaseExpired());
  }

  async function timeFixedSizeCalls(): Promise<void> {
    const { customer, lines } = createBasket();
    const { sku } = lines[0]!;
    await timeCall('saveProduct', () =>
      shop.saveProduct({ sku, name: sku, priceMinor: 1999, currency: 'USD' }),
    );
    await timeCall('adjustStock', () => shop.adjustStock({ sku, delta: 1, reason: 'Found' }));
    const expected = (await timeCall('getStock', () => shop.getStock(sku)))!.onShelf;
    await timeCall('countStock', () => shop.countStock({ sku, counted: expected + 1, expected }));
    await timeCall('listProducts, page of 50', () => shop.listProducts({ cursor: sku }));
    const { nextCursor: cursor } = await timeCall('listOrders, page of 50', () => shop.listOrders());
    await timeCall('listOrders by status, second page', () => shop.listOrders({ status: 'placed', cursor }));
    await timeCall('listOrders by customer, page of 1', () =>
      shop.listOrders({ customerId: customer.id, limit: 1 }),
    );
    await timeCall('listMovements, page of 50', () => shop.listMovements());
    await timeCall('listMovements by SKU, page of 2', () => shop.listMovements({ sku, limit: 2 }));
    const id = { operation: 'checkout', requestId: createRequestId() };
    await timeCall('once.get', () => shop.once.get(id));
    await timeCall('once.abandon', async () => (await shop.once.abandon(id)).requestId);
  }

  for (let round = 0; round < 200; round++) await timeFixedSizeCalls();
  for (const size of LINE_COUNTS)
    for (let round = 0; round < (size === 1000 ? 9 : 150); round++) await timeOrderLifecycle(size);
  return new Map([...samples].map(([name, times]) => [name, getMedian(times)]));
}
