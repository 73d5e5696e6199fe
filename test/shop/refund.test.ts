import * as fc from 'fast-check';
import { cancelOrder } from '../../src/shop/commands/cancel-order';
import { confirmOrder } from '../../src/shop/commands/confirm-order';
import { fulfilOrder } from '../../src/shop/commands/fulfil-order';
import { placeOrder } from '../../src/shop/commands/place-order';
import { returnOrder } from '../../src/shop/commands/return-order';
import { useDatabase } from '../support/database';
import { getOutcomeCode, customer, createStockedProduct, getValue } from './catalogue';

const db = useDatabase();

/** Runs the rules on one order, with no database. */
function createRuleRunner() {
  let order;
  const context: any = {
    now: '2027-01-02T00:00:00.000Z',
    requestId: 'r',
    createOrderId: () => 'id',
    findOrder: () => order,
    findProduct: (sku) => ({ sku, name: sku, priceMinor: 1, currency: 'USD', active: true }),
    getPolicy: () => 'untracked',
    getStock: () => ({ onHand: 0, toShip: 0, onShelf: 0 }),
  };
  return (command, input) => {
    const decision = command.decide(command.input.parse(input), context);
    order = decision.order ?? order;
    return decision;
  };
}

const priceArbitrary = fc.oneof(fc.constant(0), fc.nat(10), fc.nat(100_000), fc.nat(2 ** 47));
const lineAmountArbitrary = fc.oneof(fc.constant(0), fc.nat(10), fc.nat(5000));
const thousandthsArbitrary = fc.oneof(fc.constantFrom(0, 0, 1000), fc.nat(1000));
const orderArbitrary = fc.record({
  lines: fc.array(
    fc.record({
      price: priceArbitrary,
      quantity: fc.integer({ min: 1, max: 7 }),
      tax: lineAmountArbitrary,
      lineDiscount: thousandthsArbitrary,
    }),
    {
      minLength: 1,
      maxLength: 4,
    },
  ),
  // The discount on the lines' value, in thousandths. Shipping is added after it.
  discount: fc.oneof(fc.constantFrom(0, 1000), fc.nat(1000)),
  shipping: fc.oneof(fc.constant(0), fc.nat(2000)),
  held: fc.boolean(),
});
const stepsArbitrary = fc.array(
  fc.record({
    command: fc.constantFrom(
      cancelOrder,
      cancelOrder,
      fulfilOrder,
      fulfilOrder,
      returnOrder,
      returnOrder,
      confirmOrder,
    ),
    line: fc.nat(3),
    quantity: fc.integer({ min: 1, max: 3 }),
  }),
  { maxLength: 30, size: 'max' },
);

test('refunds are never negative, never exceed payableMinor, and sum to it once every unit is cancelled or returned', () => {
  const coveredCases = new Set<string>();
  const property = fc.property(
    orderArbitrary,
    stepsArbitrary,
    ({ lines, discount, shipping, held }, sequence) => {
      const runCommand = createRuleRunner();
      const keyedLines = lines.map((line, index) => ({ ...line, sku: 'MUG', key: `k${index}` }));
      const lineAdjustments = keyedLines.flatMap(({ sku, key, price, quantity, tax, lineDiscount }) =>
        [tax, -Math.floor(price * quantity * (lineDiscount / 1000))]
          .filter((amountMinor) => amountMinor !== 0)
          .map((amountMinor) => ({ label: 'Line', amountMinor, line: { sku, key } })),
      );
      const lineValues = new Map(keyedLines.map(({ key, price, quantity }) => [key, price * quantity]));
      for (const { line, amountMinor } of lineAdjustments)
        lineValues.set(line.key, lineValues.get(line.key)! + amountMinor);
      const value = lineValues.values().reduce((sum, lineValue) => sum + lineValue, 0);
      const refundsByKey = new Map<string, number>();
      let order = runCommand(placeOrder, {
        customer,
        lines: keyedLines.map(({ sku, key, quantity }) => ({ sku, key, quantity })),
        prices: keyedLines.map(({ sku, key, price: unitPriceMinor }) => ({ sku, key, unitPriceMinor })),
        adjustments: [
          { label: 'Coupon', amountMinor: -Math.floor(value * (discount / 1000)) },
          { label: 'Shipping', amountMinor: shipping },
          ...lineAdjustments,
        ],
        ...(held && { holdMs: 1 }),
      }).value;
      let refundedMinor = 0;

      function applyStep(command, input) {
        const [before, decision] = [order, runCommand(command, { orderId: 'id', ...input })];
        if (!decision.ok) return;
        order = decision.order;
        const { refundMinor = 0 } = decision.value;
        refundedMinor += refundMinor;
        const key = input.lines?.[0].key;
        refundsByKey.set(key, (refundsByKey.get(key) ?? 0) + refundMinor);
        expect(Number.isSafeInteger(refundMinor) && refundMinor >= 0).toBe(true);
        expect(refundedMinor).toBeLessThanOrEqual(order.payableMinor);
        expect(order.payableMinor).toBeLessThanOrEqual(before.payableMinor);
        if (before.status === 'pending') expect(refundMinor).toBe(0);
        else expect(order.payableMinor).toBe(before.payableMinor);
        if (refundMinor > 0) coveredCases.add(command === returnOrder ? 'return' : 'cancellation');
      }

      for (const { command, line, quantity } of sequence) {
        const lineSelection = { lines: [{ sku: 'MUG', key: `k${line}`, quantity }] };
        applyStep(
          command,
          command === confirmOrder
            ? {}
            : command === returnOrder
              ? { ...lineSelection, restock: false }
              : lineSelection,
        );
      }
      applyStep(confirmOrder, {});
      for (const { sku, key, quantity, fulfilled, cancelled } of order.lines) {
        if (quantity > fulfilled + cancelled)
          applyStep(cancelOrder, { lines: [{ sku, key, quantity: quantity - fulfilled - cancelled }] });
      }
      for (const { sku, key, fulfilled, returned } of order.lines) {
        if (fulfilled > returned)
          applyStep(returnOrder, { lines: [{ sku, key, quantity: fulfilled - returned }], restock: false });
      }
      expect(refundedMinor).toBe(order.payableMinor);
      if (!held) expect(refundedMinor).toBe(order.totalMinor);
      if (discount === 0 && shipping === 0) {
        // Without order-level adjustments, each line refunds exactly what was paid for it, independently of the others.
        for (const { key, quantity, cancelledWhileHeld } of order.lines) {
          const unpaidMinor = (BigInt(lineValues.get(key)!) * BigInt(cancelledWhileHeld)) / BigInt(quantity);
          expect(refundsByKey.get(key)).toBe(lineValues.get(key)! - Number(unpaidMinor));
        }
        if (lines.length > 1 && lineAdjustments.length > 0) coveredCases.add('adjustments by line');
      }
      if (refundedMinor > 0 && refundedMinor < order.totalMinor) coveredCases.add('partly unpaid');
      if (refundedMinor > 0 && value === 0) coveredCases.add('free lines');
    },
  );
  fc.assert(property, { seed: 20_270_102, numRuns: 600 });
  expect([...coveredCases].toSorted()).toEqual([
    'adjustments by line',
    'cancellation',
    'free lines',
    'partly unpaid',
    'return',
  ]);
});

describe('a refund', () => {
  let shop;
  beforeAll(() => void (shop = db.shop()));

  async function placeAdjustedOrder(priceMinor, amountMinor, extraInput = {}) {
    const sku = await createStockedProduct(shop, 10, { priceMinor });
    const input = {
      customer,
      lines: [{ sku, quantity: 3 }],
      adjustments: [{ label: 'x', amountMinor }],
      ...extraInput,
    };
    const { id: orderId } = getValue<any>(await shop.placeOrder(input));
    const oneUnit = { orderId, lines: [{ sku, quantity: 1 }] };
    return { orderId, oneUnit, cancelUnit: async () => getValue<any>(await shop.cancelOrder(oneUnit)) };
  }

  test('includes its share of a coupon, and the last refund absorbs the rounding remainder', async () => {
    const { oneUnit, cancelUnit } = await placeAdjustedOrder(1000, -2000);
    expect(await cancelUnit()).toMatchObject({ amountMinor: 1000, refundMinor: 333 });
    expect(await shop.fulfilOrder(oneUnit)).not.toHaveProperty('value.refundMinor');
    expect(getValue<any>(await shop.returnOrder({ ...oneUnit, restock: true })).refundMinor).toBe(333);
    expect(await cancelUnit()).toMatchObject({ refundMinor: 334, order: { payableMinor: 1000 } });
  });

  test('is 0 while the order is held, and payableMinor decreases instead', async () => {
    const { orderId, cancelUnit } = await placeAdjustedOrder(1000, -2000, { holdMs: 60_000 });
    expect(await cancelUnit()).toMatchObject({
      refundMinor: 0,
      order: { totalMinor: 1000, payableMinor: 667 },
    });
    await shop.confirmOrder({ orderId });
    expect((await shop.getOrder(orderId)).payableMinor).toBe(667);
    expect([(await cancelUnit()).refundMinor, (await cancelUnit()).refundMinor]).toEqual([333, 334]);
  });

  test('is prorated by quantity if the lines are free and only shipping was paid', async () => {
    const { cancelUnit } = await placeAdjustedOrder(0, 500);
    expect(
      [await cancelUnit(), await cancelUnit(), await cancelUnit()].map((change) => change.refundMinor),
    ).toEqual([166, 167, 167]);
  });
});

describe('an adjustment with a line', () => {
  let shop;
  let sku;
  beforeAll(async () => {
    shop = db.shop();
    sku = await createStockedProduct(shop, 100, { priceMinor: 2000 });
  });
  const createInput = (...adjustments) => ({
    customer,
    lines: [
      { sku, quantity: 1 },
      { sku, key: 'wine', quantity: 3 },
    ],
    adjustments,
  });
  const createVat = (key?: string, amountMinor = 1000) => ({ label: 'VAT', amountMinor, line: { sku, key } });

  test('is refunded only with that line', async () => {
    const order = getValue<any>(await shop.placeOrder(createInput(createVat('wine'))));
    expect(await shop.getOrder(order.id)).toEqual({
      ...order,
      totalMinor: 9000,
      adjustments: [createVat('wine')],
    });
    const refunds: number[] = [];
    for (const key of ['wine', sku, 'wine', 'wine']) {
      const cancelled = await shop.cancelOrder({ orderId: order.id, lines: [{ sku, key, quantity: 1 }] });
      refunds.push(getValue<any>(cancelled).refundMinor);
    }
    expect(refunds).toEqual([2333, 2000, 2333, 2334]);
    expect(await shop.audit()).toEqual({ ok: true, problems: [] });
  });

  test('has the same hash with and without the default key, and a different hash for another line', async () => {
    const request = { requestId: 'vat' };
    const first = await shop.placeOrder(createInput(createVat()), request);
    expect(await shop.placeOrder(createInput(createVat(sku)), request)).toStrictEqual({
      ...first,
      replayed: true,
    });
    expect(getOutcomeCode(await shop.placeOrder(createInput(createVat('wine')), request))).toBe(
      'request_mismatch',
    );
  });

  test('must match a line, and must not make it negative', async () => {
    expect((await shop.placeOrder(createInput(createVat('beer')))).error).toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/adjustments.*beer matches no line/),
    });
    expect((await shop.placeOrder(createInput(createVat(sku, -2001)))).error).toMatchObject({
      code: 'negative_total',
      totalMinor: -1,
    });
    expect(getOutcomeCode(await shop.placeOrder(createInput(createVat(sku, -2000))))).toBe('ok');
  });

  test('does not count towards the limit of 100 adjustments', async () => {
    const createList = (adjustment) => createInput(...Array.from({ length: 101 }, () => adjustment));
    expect(getOutcomeCode(await shop.placeOrder(createList(createVat())))).toBe('ok');
    expect(getOutcomeCode(await shop.placeOrder(createList({ label: 'Fee', amountMinor: 1 })))).toBe(
      'invalid_input',
    );
  });
});
