// Verifies a run against the acknowledged responses and the tables. It uses no code of the library.
import { isDeepStrictEqual } from 'node:util';
import type { PrismaClient } from '../support/create-client';
import { getRequestKey, getOperation, TOP_UP, type History, type Request } from './history';
import { Model, getLineKey, type Effect } from './model';
import { listChargesAndPayments, listDeclinedEffects } from './workflows';
import { getStockPolicy } from './workload';

const ID_REFUSALS = ['request_mismatch', 'request_expired', 'request_abandoned'];

type Expect = (label: string, actual: unknown, expected: unknown) => void;

/** Returns the violations. Every request must have a response, and no client may be running. */
export async function checkHistory(history: History, prisma: PrismaClient): Promise<string[]> {
  const { requests, deliveries } = history;
  const violations: string[] = [];
  const expect: Expect = (label, actual, expected) => {
    // Under jest, what a client process sent has another realm's prototypes. Clones share theirs.
    if (!isDeepStrictEqual(structuredClone(actual), structuredClone(expected)))
      violations.push(`${label}: got ${formatValue(actual)}, expected ${formatValue(expected)}`);
  };

  // releaseExpired generates an id for each order that it releases.
  const releaseOperation = 'shop.releaseExpired';
  const records = Map.groupBy(
    await prisma.idempotencyRecord.findMany({ where: { operation: { notIn: [releaseOperation, TOP_UP] } } }),
    getRequestKey,
  );
  expect('The number of ids stored', records.size, requests.length);
  const effects = requests.flatMap((request) =>
    checkResponses(request, records.get(getRequestKey(request)) ?? [], expect),
  );
  const model = new Model([...effects, ...listDeclinedEffects(requests)]);
  expect('The charges', diffLists(...listChargesAndPayments(history, effects)), []);

  expect(
    'Unfinished checkouts',
    await prisma.onceWorkflow.count({ where: { name: 'checkout', endedAt: null } }),
    0,
  );

  await checkOrders(model, prisma, expect);
  await checkStock(model, prisma, expect);
  expect(
    'Releases',
    await prisma.idempotencyRecord.count({ where: { operation: releaseOperation } }),
    model.releaseCount,
  );

  for (const { sku, priceMinor } of await prisma.product.findMany()) {
    expect(`${sku} has a price that was saved`, model.prices.get(sku)?.includes(Number(priceMinor)), true);
  }

  const checkouts = new Map(
    effects.filter(({ name }) => name === 'checkout').map((run) => [run.key, run.value]),
  );
  const notes = (await prisma.note.findMany()).map(({ text }) => text);
  expect("The application's rows", diffLists(notes, [...checkouts.keys()]), []);
  expect("The application's accounts", await prisma.account.count(), checkouts.size);

  // A message may be delivered twice, but always under one id, and must not be lost.
  const stored = await prisma.outboxMessage.findMany();
  const delivered = new Set(deliveries.map(({ id }) => id));
  const messages = new Map<string, unknown>(deliveries.map(({ id, payload }) => [id, payload]));
  for (const { id, state, payload } of stored) {
    if (state === 'delivered') expect(`Message ${id} reached a handler`, delivered.has(id), true);
    messages.set(id, JSON.parse(payload));
  }
  const sent = [...messages.values()].map(({ key, orderId }: any) => `${key} ${orderId}`);
  const enqueued = [...checkouts].map(([key, { order }]) => `${key} ${order.id}`);
  expect('The messages', diffLists(sent, enqueued), []);
  return violations;
}

/** All responses for one id must agree with each other and with its record. Returns its effect, if any. */
function checkResponses(request: Request, records: any[], expect: Expect): Effect[] {
  const { name, inputs, responses } = request;
  const key = getRequestKey(request);
  const label = `${name} ${key}`;
  expect(
    `${label}: records`,
    records.map(({ operation }) => operation),
    [getOperation(name)],
  );
  const [record] = records;
  if (!record) return [];

  const getErrorCode = (outcome: any): string => outcome.error?.code;
  if (record.state === 'abandoned') {
    expect(
      `${label}: responses`,
      [...new Set(responses.map(({ outcome }) => getErrorCode(outcome)))],
      ['request_abandoned'],
    );
    expect(
      `${label}: abandon was called`,
      responses.some(({ variant }) => variant === undefined),
      true,
    );
    return [];
  }

  const storedResponses = responses.filter(({ outcome }) => !ID_REFUSALS.includes(getErrorCode(outcome)));
  const first = storedResponses.find(({ variant }) => variant !== undefined);
  expect(`${label}: has a response`, first !== undefined, true);
  if (!first) return [];
  const { ok, value, error } = first.outcome;
  expect(`${label}: is well formed`, error?.code === 'invalid_input', false);
  expect(`${label}: applied`, record.applied, ok);
  if (record.state === 'answered') expect(`${label}: stored`, JSON.parse(record.outcome), ok ? value : error);
  expect(
    `${label}: at most one response has replayed: false`,
    storedResponses.filter(({ outcome }) => !outcome.replayed).length <= 1,
    true,
  );

  for (const { variant = first.variant, outcome } of responses) {
    if (variant !== first.variant || getErrorCode(outcome) === 'request_mismatch') {
      expect(`${label}: a mismatch is another input`, variant !== first.variant, true);
      expect(
        `${label}: the other input`,
        [getErrorCode(outcome), outcome.error?.applied],
        ['request_mismatch', ok || outcome.error?.unfinished === true],
      );
    } else if (getErrorCode(outcome) === 'request_expired') {
      expect(`${label}: expired`, [record.state, outcome.error.applied], ['pruned', ok]);
    } else {
      expect(`${label}: a later response`, { ...outcome, replayed: 0 }, { ...first.outcome, replayed: 0 });
    }
  }
  return ok ? [{ name, key, input: inputs[first.variant!], value }] : [];
}

async function checkOrders(model: Model, prisma: PrismaClient, expect: Expect): Promise<void> {
  const orders = await prisma.order.findMany();
  const linesByOrder = Map.groupBy(await prisma.orderLine.findMany(), ({ orderId }) => orderId);
  expect(
    'The orders',
    diffLists(
      orders.map(({ id }) => id),
      [...model.orders.keys()],
    ),
    [],
  );

  for (const row of orders) {
    const order = model.orders.get(row.id);
    if (!order) continue;
    const label = `Order ${row.id} of ${order.key}`;
    // No response lists the released holds, so they are read from the table and validated against the model.
    if (order.held && row.status === 'cancelled' && model.release(row.id)) {
      expect(`${label}: released after its hold ended`, row.cancelledAt! >= row.holdExpiresAt!, true);
    }
    const lines = linesByOrder.get(row.id) ?? [];
    const counts = lines.map(({ sku, key, quantity, fulfilled, cancelled, returned }) => {
      return [getLineKey({ sku, key }), { quantity, fulfilled, cancelled, returned }] as const;
    });
    expect(`${label}: lines`, Object.fromEntries(counts), Object.fromEntries(order.lines));
    expect(
      `${label}: request and status`,
      [getRequestKey(row), row.status],
      [order.key, model.getStatus(row.id)],
    );
    const total = lines.reduce((sum, line) => sum + Number(line.unitPriceMinor) * line.quantity, 0);
    expect(`${label}: total`, [Number(row.totalMinor), order.totalMinor], [total, total]);
    // With no adjustments, a refund is the price of the paid units that were cancelled or returned.
    const expectedRefund = lines.reduce(
      (sum, line) =>
        sum + Number(line.unitPriceMinor) * (line.cancelled - line.cancelledWhileHeld + line.returned),
      0,
    );
    expect(`${label}: refunds`, order.refunded, order.held ? 0 : expectedRefund);
    for (const { sku, unitPriceMinor } of lines) {
      expect(
        `${label}: ${sku} at a saved price`,
        model.prices.get(sku)?.includes(Number(unitPriceMinor)),
        true,
      );
    }
  }
}

async function checkStock(model: Model, prisma: PrismaClient, expect: Expect): Promise<void> {
  const movements = await prisma.stockMovement.findMany({ orderBy: { id: 'asc' } });
  const written = movements.map(({ kind, orderId, sku, location, delta, ...id }) => {
    return `${kind === 'release' ? `release ${orderId}` : getRequestKey(id)} ${sku}@${location} ${delta}`;
  });
  expect('The movements', diffLists(written, model.movements), []);

  const balances = new Map<string, number>();
  for (const { id, sku, location, delta, onHandAfter } of movements) {
    const balance = (balances.get(`${sku}@${location}`) ?? 0) + delta;
    const floor = getStockPolicy(sku) === 'strict' ? 0 : -Infinity;
    expect(`Movement ${id}: balance, never negative if strict`, onHandAfter, Math.max(balance, floor));
    balances.set(`${sku}@${location}`, onHandAfter);
  }

  const levels = Map.groupBy(await prisma.stockLevel.findMany(), ({ sku, location }) => `${sku}@${location}`);
  const policies = new Map(
    (await prisma.product.findMany()).map(({ sku, stockPolicy }) => [sku, stockPolicy]),
  );
  for (const { sku, location, onHand, toShip, stockPolicy } of [...levels.values()].flat()) {
    const isValid =
      stockPolicy === 'strict' ? onHand >= 0 : stockPolicy === 'backorder' && onHand + toShip >= 0;
    expect(`Policy of ${sku}@${location}`, [stockPolicy, isValid], [policies.get(sku), true]);
  }
  for (const stockKey of new Set([...levels.keys(), ...model.stock.keys()])) {
    const { onHand = 0, toShip = 0 } = levels.get(stockKey)?.[0] ?? {};
    expect(`Stock of ${stockKey}`, { onHand, toShip }, model.stock.get(stockKey) ?? { onHand: 0, toShip: 0 });
    expect(`Stock of ${stockKey} against its movements`, onHand, balances.get(stockKey) ?? 0);
  }
}

/** The multiset difference of `actual` and `expected`, in both directions. */
function diffLists(actual: string[], expected: string[]): string[] {
  const countDeltas = new Map<string, number>();
  for (const item of actual) countDeltas.set(item, (countDeltas.get(item) ?? 0) + 1);
  for (const item of expected) countDeltas.set(item, (countDeltas.get(item) ?? 0) - 1);
  return [...countDeltas]
    .filter(([, n]) => n !== 0)
    .map(([item, n]) => `${n > 0 ? 'extra' : 'missing'} ${item}`);
}

const formatValue = (value: unknown): string => String(JSON.stringify(value)).slice(0, 400);
