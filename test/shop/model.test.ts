import * as fc from 'fast-check';
import { useDatabase } from '../support/database';
import { getOutcomeCode, waitForNextMillisecond } from './catalogue';

const db = useDatabase();

interface PhysicalUnit {
  sku: string;
  location: string;
}

/** One unit of an order line. */
interface OrderedUnit extends PhysicalUnit {
  order: number;
  key: string;
  state: 'open' | 'shipped' | 'returned';
  isTracked: boolean;
}

const filterByFields = <Item extends object>(items: Item[], expectedFields: Partial<Item>) =>
  items.filter((item) => Object.entries(expectedFields).every(([key, value]) => item[key] === value));

/**
 * Models the shop as lists of individual physical and ordered units, independently of the implementation's counters.
 */
class ReferenceModel {
  physicalUnits: PhysicalUnit[] = [];
  orderedUnits: OrderedUnit[] = [];
  orders: { location: string; held: boolean; released: boolean }[] = [];
  policies: Record<string, string> = {};

  findOrderedUnits = (expectedFields: Partial<OrderedUnit>) =>
    filterByFields(this.orderedUnits, expectedFields);
  countOnShelf = (sku, location) => filterByFields(this.physicalUnits, { sku, location }).length;
  countAvailable = (sku, location) =>
    this.countOnShelf(sku, location) -
    this.findOrderedUnits({ sku, location, state: 'open', isTracked: true }).length;

  /** Adds `count` physical units, or removes them if `count` is negative. */
  adjustUnits(sku, location, count) {
    for (let index = 0; index < count; index++) this.physicalUnits.push({ sku, location });
    const removedUnits = filterByFields(this.physicalUnits, { sku, location }).slice(0, Math.max(-count, 0));
    this.physicalUnits = this.physicalUnits.filter((physicalUnit) => !removedUnits.includes(physicalUnit));
  }

  /** Returns the ordered units that match `units`, or null if there are too few. */
  selectUnits(units, where: Partial<OrderedUnit>) {
    const selectedUnits = new Set<OrderedUnit | undefined>();
    for (const unit of units)
      selectedUnits.add(
        this.findOrderedUnits({ ...where, ...unit }).find((orderedUnit) => !selectedUnits.has(orderedUnit)),
      );
    return selectedUnits.has(undefined) ? null : ([...selectedUnits] as OrderedUnit[]);
  }

  removeOrderedUnits(orderedUnits: OrderedUnit[]) {
    this.orderedUnits = this.orderedUnits.filter((orderedUnit) => !orderedUnits.includes(orderedUnit));
  }

  getStatus(order) {
    if (this.findOrderedUnits({ order, state: 'open' }).length > 0)
      return this.orders[order].held ? 'pending' : 'placed';
    return this.findOrderedUnits({ order }).length > 0 ? 'fulfilled' : 'cancelled';
  }

  applyStep(step): string {
    const units = step.lines.flatMap(({ sku, key = sku, quantity }) =>
      Array.from({ length: quantity }, () => ({ sku, key })),
    );
    if (step.command === 'saveProduct') return this.changePolicy(units[0].sku, step.policy);
    if (step.command.endsWith('Stock')) return this.moveStock(step, units);
    if (step.command === 'placeOrder') return this.placeOrder(step, units);
    if (step.command !== 'releaseExpired') return this.changeOrder(step, units);
    this.orders.forEach((each, order) => {
      if (this.getStatus(order) !== 'pending') return;
      each.released = true;
      this.removeOrderedUnits(this.findOrderedUnits({ order }));
    });
    return 'ok';
  }

  changePolicy(sku, policy) {
    const isOpen = this.findOrderedUnits({ sku, state: 'open' }).length > 0;
    const hasConflict =
      (policy === 'strict' && LOCATIONS.some((location) => this.countAvailable(sku, location) < 0)) ||
      (policy === 'untracked' && filterByFields(this.physicalUnits, { sku }).length > 0) ||
      (isOpen && (policy === 'untracked') !== (this.policies[sku] === 'untracked'));
    if (hasConflict) return 'stock_policy_conflict';
    this.policies[sku] = policy;
    return 'ok';
  }

  moveStock({ command, location, flag, count }, units) {
    const { sku } = units[0];
    const affectedUnits = ['adjustStock', 'countStock'].includes(command) ? [{ sku }] : units;
    if (affectedUnits.some((unit) => this.policies[unit.sku] === 'untracked')) return 'untracked_product';
    const applyDelta = (delta, refusal) => {
      const removableCount = (this.policies[sku] === 'backorder' ? this.countOnShelf : this.countAvailable)(
        sku,
        location,
      );
      if (-delta > removableCount) return refusal;
      this.adjustUnits(sku, location, delta);
      return 'ok';
    };
    if (command === 'adjustStock') return applyDelta(flag ? count + 1 : -count - 1, 'insufficient_stock');
    if (command === 'countStock') {
      return flag
        ? applyDelta(count - this.countOnShelf(sku, location), 'count_below_to_ship')
        : 'stock_changed';
    }
    const isTransfer = command === 'transferStock';
    if (isTransfer && hasShortage(units, (each) => this.countAvailable(each, location)))
      return 'insufficient_stock';
    for (const unit of units) {
      this.adjustUnits(unit.sku, location, isTransfer ? -1 : 1);
      if (isTransfer) this.adjustUnits(unit.sku, getOtherLocation(location), 1);
    }
    return 'ok';
  }

  placeOrder({ location, flag }, units) {
    const strictUnits = units.filter(({ sku }) => this.policies[sku] === 'strict');
    if (hasShortage(strictUnits, (sku) => this.countAvailable(sku, location))) return 'insufficient_stock';
    const order = this.orders.push({ location, held: flag, released: false }) - 1;
    for (const unit of units) {
      this.orderedUnits.push({
        ...unit,
        location,
        order,
        state: 'open',
        isTracked: this.policies[unit.sku] !== 'untracked',
      });
    }
    return 'ok';
  }

  changeOrder({ command, order, all, flag }, units) {
    if (!this.orders[order]) return 'order_not_found';
    const [status, { location }] = [this.getStatus(order), this.orders[order]];
    if (command === 'confirmOrder') {
      if (status !== 'pending') return this.orders[order].released ? 'hold_expired' : 'order_not_pending';
      this.orders[order].held = false;
      return 'ok';
    }
    if (command === 'returnOrder') {
      const orderedUnits = this.selectUnits(units, { order, state: 'shipped' });
      for (const orderedUnit of orderedUnits ?? []) {
        orderedUnit.state = 'returned';
        if (flag && this.policies[orderedUnit.sku] !== 'untracked')
          this.adjustUnits(orderedUnit.sku, location, 1);
      }
      return orderedUnits ? 'ok' : 'exceeds_returnable';
    }
    if (command === 'fulfilOrder' && status === 'pending') return 'order_pending';
    if (status === 'fulfilled' || status === 'cancelled') return 'nothing_open';
    const orderedUnits = all
      ? this.findOrderedUnits({ order, state: 'open' })
      : this.selectUnits(units, { order, state: 'open' });
    if (!orderedUnits) return 'exceeds_open';
    if (command === 'cancelOrder') {
      this.removeOrderedUnits(orderedUnits);
      return 'ok';
    }
    const trackedUnits = orderedUnits.filter((orderedUnit) => orderedUnit.isTracked);
    if (hasShortage(trackedUnits, (sku) => this.countOnShelf(sku, location))) return 'insufficient_stock';
    for (const orderedUnit of trackedUnits) this.adjustUnits(orderedUnit.sku, location, -1);
    for (const orderedUnit of orderedUnits) orderedUnit.state = 'shipped';
    return 'ok';
  }
}

const hasShortage = (units: { sku: string }[], getSupply: (sku: string) => number) =>
  units.some(({ sku }) => filterByFields(units, { sku }).length > getSupply(sku));

const POLICIES = ['strict', 'backorder', 'untracked'];
const LOCATIONS = ['main', 'annex'];
const getOtherLocation = (location) => LOCATIONS.find((each) => each !== location);
const COMMANDS = [
  'saveProduct',
  'saveProduct',
  'receiveStock',
  'adjustStock',
  'countStock',
  'transferStock',
  'placeOrder',
  'placeOrder',
  'placeOrder',
  'releaseExpired',
  'confirmOrder',
  'fulfilOrder',
  'fulfilOrder',
  'cancelOrder',
  'returnOrder',
  'returnOrder',
];

const stepArbitrary = fc.record({
  command: fc.constantFrom(...COMMANDS),
  lines: fc.array(
    fc.record({
      sku: fc.constantFrom('A', 'B', 'C'),
      key: fc.constantFrom(undefined, undefined, undefined, 'x'),
      quantity: fc.integer({ min: 1, max: 2 }),
    }),
    {
      minLength: 1,
      maxLength: 3,
    },
  ),
  location: fc.constantFrom(...LOCATIONS),
  policy: fc.constantFrom(...POLICIES),
  order: fc.nat(2),
  count: fc.nat(5),
  all: fc.boolean(),
  flag: fc.boolean(),
});

function createInput({ command, lines, location, all, flag, count, policy }, orderId, onShelf) {
  const { sku } = lines[0];
  const unkeyedLines = lines.map((line) => ({ sku: line.sku, quantity: line.quantity }));
  return {
    saveProduct: { sku, name: sku, priceMinor: 100, currency: 'USD', stockPolicy: policy },
    receiveStock: { lines: unkeyedLines, location },
    adjustStock: { sku, location, delta: flag ? count + 1 : -count - 1, reason: 'Test' },
    countStock: { sku, location, counted: count, expected: flag ? onShelf : onShelf + 1 },
    transferStock: { lines: unkeyedLines, from: location, to: getOtherLocation(location) },
    placeOrder: { customer: { id: '1' }, lines, location, ...(flag && { holdMs: 1 }) },
    confirmOrder: { orderId },
    fulfilOrder: all ? { orderId } : { orderId, lines },
    cancelOrder: all ? { orderId } : { orderId, lines },
    returnOrder: { orderId, lines, restock: flag },
  }[command];
}

test('random command sequences match a reference model, standalone and within once.run', async () => {
  const shop: any = db.shop();
  const coveredOutcomes = new Set();
  let runCount = 0;

  async function checkSequence(sequence, isWithinRun) {
    const [model, prefix, orderIds] = [new ReferenceModel(), `${runCount++}-`, [] as string[]];
    const skus = ['A', 'B', 'C'].map((name) => prefix + name);
    const setupSteps = [
      ...['A', 'B', 'C'].map((sku, index) => ({
        command: 'saveProduct',
        lines: [{ sku, quantity: 1 }],
        policy: POLICIES[index],
      })),
      {
        command: 'receiveStock',
        location: 'main',
        lines: [
          { sku: 'A', quantity: 5 },
          { sku: 'B', quantity: 5 },
        ],
      },
      { command: 'receiveStock', location: 'annex', lines: [{ sku: 'A', quantity: 5 }] },
      {
        command: 'placeOrder',
        location: 'annex',
        lines: ['A', 'B', 'C'].map((sku) => ({ sku, quantity: 2 })),
      },
    ];

    for (const generated of [...setupSteps, ...sequence]) {
      const step = {
        ...generated,
        lines: generated.lines.map((line) => ({ ...line, sku: prefix + line.sku })),
      };
      // Random lines would rarely match a shipped unit.
      const [shipped] = model.findOrderedUnits({ state: 'shipped' });
      if (step.command === 'returnOrder' && step.all && shipped) {
        Object.assign(step, {
          order: shipped.order,
          lines: [{ sku: shipped.sku, key: shipped.key, quantity: 1 }],
        });
      }
      const input = createInput(
        step,
        orderIds[step.order] ?? 'none',
        model.countOnShelf(step.lines[0].sku, step.location),
      );
      const expected = model.applyStep(step);
      if (step.command === 'releaseExpired') {
        await waitForNextMillisecond();
        await shop.releaseExpired();
        continue;
      }
      const outcome = isWithinRun
        ? (
            await shop.once.run({ operation: 'step', input }, (context) =>
              shop.within(context)[step.command](input),
            )
          ).value
        : await shop[step.command](input);
      expect([step.command, getOutcomeCode(outcome)]).toEqual([step.command, expected]);
      coveredOutcomes.add(`${step.command} ${expected}`);
      if (step.command === 'placeOrder' && outcome.ok) orderIds.push(outcome.value.id);
    }

    for (const sku of skus) {
      for (const location of LOCATIONS) {
        const onHand = model.countAvailable(sku, location);
        expect(await shop.getStock(sku, { location })).toMatchObject({
          onHand,
          onShelf: model.countOnShelf(sku, location),
        });
      }
    }
    for (const [order, id] of orderIds.entries()) {
      const { status, lines } = await shop.getOrder(id);
      expect(status).toBe(model.getStatus(order));
      for (const { sku, key, quantity, cancelled, fulfilled, returned } of lines) {
        const counts = ['open', 'shipped', 'returned'].map(
          (state: any) => model.findOrderedUnits({ order, sku, key, state }).length,
        );
        expect([quantity - cancelled - fulfilled, fulfilled - returned, returned]).toEqual(counts);
      }
    }
  }

  await fc.assert(
    fc.asyncProperty(fc.array(stepArbitrary, { minLength: 25, maxLength: 40 }), fc.boolean(), checkSequence),
    {
      seed: 20_270_102,
      numRuns: 20,
    },
  );
  expect(await shop.audit()).toEqual({ ok: true, problems: [] });
  for (const command of COMMANDS)
    if (command !== 'releaseExpired') expect(coveredOutcomes).toContain(`${command} ok`);
  for (const refusal of [
    'saveProduct stock_policy_conflict',
    'fulfilOrder insufficient_stock',
    'receiveStock untracked_product',
  ])
    expect(coveredOutcomes).toContain(refusal);
}, 180_000);
