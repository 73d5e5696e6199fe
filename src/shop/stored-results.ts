// A stored result is never migrated. The fields that 0.2.0 added are filled in when one of 0.1.0 is read.
// A later field needs a step of its own after `upgradeValue`, which leaves the results of 0.2.0 unchanged.
import type { AnyOutcome } from '../core/results';
import type { Order, OrderLine } from './order';
import { addRefund, type OrderChange } from './order-change';
import { deriveOrderNumber } from './order-number';
import { calculatePayable } from './refund';

/** The operations whose value is an order. */
const ORDER_OPERATIONS = ['shop.placeOrder', 'shop.confirmOrder', 'shop.releaseExpired'];

/** The operations whose value is a change, each with the counter that it increments. */
const CHANGE_OPERATIONS = new Map<string, 'fulfilled' | 'cancelled' | 'returned'>([
  ['shop.fulfilOrder', 'fulfilled'],
  ['shop.cancelOrder', 'cancelled'],
  ['shop.returnOrder', 'returned'],
]);

/** The copy of an order in the value of an operation, if it has one. */
function findOrderCopy(operation: string, value: unknown): Order | undefined {
  if (ORDER_OPERATIONS.includes(operation)) return value as Order;
  return CHANGE_OPERATIONS.has(operation) ? (value as OrderChange).order : undefined;
}

const addDefaultKey = <Line extends { sku: string }>(line: Line): Line & { key: string } => ({
  key: line.sku,
  ...line,
});

function upgradeOrder(old: Order): Order {
  // `holdExpiresAt` is set while an order is held and after its release, so nothing has been paid.
  const isUnpaid = old.holdExpiresAt !== null;
  const lines = old.lines.map((line): OrderLine => ({
    ...addDefaultKey(line),
    tracked: true,
    cancelledWhileHeld: isUnpaid ? line.cancelled : 0,
    metadata: {},
  }));
  return {
    ...old,
    number: deriveOrderNumber(old.id),
    lines,
    payableMinor: calculatePayable({ ...old, lines }),
  };
}

function upgradeChange(old: OrderChange, counter: 'fulfilled' | 'cancelled' | 'returned'): OrderChange {
  const order = upgradeOrder(old.order);
  const change = { ...old, order, lines: old.lines.map(addDefaultKey) };
  if (counter === 'fulfilled') return change;
  const changed = new Map(old.lines.map(({ sku, quantity }) => [sku, quantity]));
  const lines = old.order.lines.map((line) => ({
    ...line,
    [counter]: line[counter] - (changed.get(line.sku) ?? 0),
  }));
  return addRefund(upgradeOrder({ ...old.order, lines }), change);
}

function upgradeValue(operation: string, value: unknown): unknown {
  if (operation === 'shop.saveProduct') return { stockPolicy: 'strict', ...(value as object) };
  const order = findOrderCopy(operation, value);
  if (!order || order.number !== undefined) return value;
  const counter = CHANGE_OPERATIONS.get(operation);
  return counter ? upgradeChange(value as OrderChange, counter) : upgradeOrder(order);
}

/** `outcome` with every field that its type has now. */
export function upgradeOutcome<Outcome extends AnyOutcome>(operation: string, outcome: Outcome): Outcome {
  if (!outcome.replayed) return outcome;
  if (outcome.ok) return { ...outcome, value: upgradeValue(operation, outcome.value) };
  const { lines } = outcome.error as { lines?: { sku: string }[] };
  if (!lines || !CHANGE_OPERATIONS.has(operation)) return outcome;
  return { ...outcome, error: { ...outcome.error, lines: lines.map(addDefaultKey) } };
}
