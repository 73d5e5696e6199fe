import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { OrderOnceEvent, Shop } from '../../src';
import { provider, schema } from '../support/database';

export const customer = { id: '42', name: 'Ana', email: 'ana@example.com' };

export const createOrderInput = (sku, quantity = 1) => ({ customer, lines: [{ sku, quantity }] });

/** Returns the value of an outcome, and throws if it is a refusal. */
export function getValue<Value>(outcome: { ok: true; value: Value } | { ok: false; error: unknown }): Value {
  if (!outcome.ok) throw new Error(`Refused: ${JSON.stringify(outcome.error)}`);
  return outcome.value;
}

export const getOutcomeCode = (outcome) => (outcome.ok ? 'ok' : outcome.error.code);

export const mapRange = <Result>(count: number, callback: (index: number) => Result) =>
  Promise.all(Array.from({ length: count }, (_, index) => callback(index)));

/** Saves a product that no other test uses, with `onHand` units in stock. Returns its SKU. */
export async function createStockedProduct(shop: Shop<any>, onHand: number, fields = {}): Promise<string> {
  const product = { sku: randomUUID(), name: 'Mug', priceMinor: 100, currency: 'USD', ...fields };
  getValue(await shop.saveProduct(product));
  if (onHand > 0) getValue(await shop.receiveStock({ lines: [{ sku: product.sku, quantity: onHand }] }));
  return product.sku;
}

/** Reads a product's totals directly from the tables. */
export async function getStockTotals(prisma, sku) {
  const levels = await prisma.stockLevel.findMany({ where: { sku } });
  const movements = await prisma.stockMovement.findMany({ where: { sku } });
  return {
    orders: await prisma.orderLine.count({ where: { sku } }),
    onHand: levels.reduce((sum, level) => sum + level.onHand, 0),
    moved: movements.reduce((sum, movement) => sum + movement.delta, 0),
  };
}

/** Adapts SQL with double-quoted identifiers to the database under test. */
export function sql(text: string): string {
  if (provider === 'mysql') return text.replaceAll('"', '`');
  return schema ? text.replace(/"[A-Z][A-Za-z]+"/g, `"${schema}".$&`) : text;
}

/** An `onEvent` hook that records its events, with a function that waits for a matching event. */
export function createEventRecorder() {
  const events: OrderOnceEvent[] = [];
  const waiters = new Set<() => void>();
  return {
    events,
    onEvent(event) {
      events.push(event);
      for (const waiter of waiters) waiter();
    },
    waitForEvent: (predicate: (event: any) => boolean) =>
      new Promise<void>((resolve) => {
        const checkEvents = () => events.some(predicate) && resolve();
        waiters.add(checkEvents);
        checkEvents();
      }),
  };
}

export function createBarrier() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

/** Two calls can share a millisecond, so a hold with `holdMs: 1` may not have expired by the next call. */
export async function waitForNextMillisecond() {
  const now = Date.now();
  while (Date.now() === now) await delay(1);
}

/** Reads every page of `list`, and awaits `afterPage` after each. */
export async function listAll(list, query, afterPage = async () => {}) {
  const items: any[] = [];
  let cursor = null;
  do {
    const page = await list({ ...query, cursor });
    items.push(...page.items);
    cursor = page.nextCursor;
    await afterPage();
  } while (cursor);
  return items;
}
