import { useDatabase } from '../support/database';
import {
  getOutcomeCode,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
} from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

test('with 100,000 queued calls the next is shed immediately, and the queue recovers', async () => {
  const [sku, controller] = [await createStockedProduct(shop, 1), new AbortController()];
  const errorCodes = new Set();
  const send = () => shop.adjustStock({ sku, delta: 1, reason: 'x' }, { signal: controller.signal });
  const queuedCalls = mapRange(100_000, () => send().catch((error) => errorCodes.add(error.code)));
  const excessCall = send();
  controller.abort();

  await expect(excessCall).rejects.toMatchObject({
    code: 'overloaded',
    message: expect.stringContaining('100000'),
  });
  await queuedCalls;
  expect([...errorCodes]).toEqual(['outcome_unknown']);
  expect(getOutcomeCode(await shop.placeOrder(createOrderInput(sku)))).toBe('ok');
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 0, moved: 0 });
}, 180_000);
