import { compareStrings } from '../../store/table';
import { parseAdjustments } from '../adjustments';
import { compareLines } from '../lines';
import {
  calculateTotal,
  deriveStatus,
  getOpenQuantity,
  toOrders,
  type Order,
  type OrderLine,
} from '../order';
import { deriveOrderNumber } from '../order-number';
import type { ShopReader } from '../reads';
import type { LineRow, MovementRow, OrderRow } from '../tables';
import type { AuditState } from './state';

const PAGE_SIZE = 250;

/** Checks each order against its lines and movements, and sums the expected `toShip` of each level. */
export async function auditOrders(reader: ShopReader, state: AuditState): Promise<void> {
  for (let beforeId: string | undefined; ;) {
    const rows = await reader.searchOrders({ beforeId }, PAGE_SIZE);
    if (rows.orders.length === 0) return;
    const orderIds = rows.orders.map(({ id }) => id);
    const movements = Map.groupBy(await reader.searchMovements({ orderIds }), ({ orderId }) => orderId);
    const orders = rows.orders.map((row) => checkOrderJson(state, row));
    const lines = rows.lines
      .toSorted((a, b) => compareStrings(a.orderId, b.orderId) || compareLines(a, b))
      .map((row) => checkLineJson(state, row));
    for (const order of toOrders({ orders, lines })) {
      checkOrder(state, order);
      for (const line of order.lines) checkLine(state, order, line);
      checkMovements(state, order, movements.get(order.id) ?? []);
    }
    state.reportProgress(rows.orders.length + rows.lines.length);
    beforeId = orderIds.at(-1);
  }
}

/** Returns `row`, without its JSON columns if they cannot be parsed. */
function checkOrderJson(state: AuditState, row: OrderRow): OrderRow {
  try {
    calculateTotal({ lines: [], adjustments: parseAdjustments(row.adjustments) });
    JSON.parse(row.metadata ?? '{}');
    return row;
  } catch {
    state.addProblem('unreadable_order', `Order ${row.id}: adjustments or metadata cannot be parsed.`, {
      orderId: row.id,
    });
    return { ...row, adjustments: null, metadata: null };
  }
}

/** Returns `row`, without its metadata if that cannot be parsed. */
function checkLineJson(state: AuditState, row: LineRow): LineRow {
  const { orderId, sku, metadata } = row;
  try {
    JSON.parse(metadata ?? '{}');
    return row;
  } catch {
    state.addProblem('unreadable_order', `Order ${orderId}, SKU ${sku}: metadata cannot be parsed.`, {
      orderId,
      sku,
    });
    return { ...row, metadata: null };
  }
}

function checkOrder(state: AuditState, order: Order): void {
  const { id: orderId, number, lines, status, totalMinor } = order;
  const [expectedTotal, expectedNumber] = [calculateTotal(order), deriveOrderNumber(orderId)];
  if (expectedTotal !== BigInt(totalMinor)) {
    const message = `Order ${orderId}: totalMinor (${totalMinor}) differs from its lines plus adjustments (${expectedTotal}).`;
    state.addProblem('total_mismatch', message, { orderId });
  }
  if (number !== expectedNumber) {
    const message = `Order ${orderId}: number (${number}) differs from the one derived from its id (${expectedNumber}).`;
    state.addProblem('number_mismatch', message, { orderId });
  }
  const isHeld = status === 'pending' && lines.every((line) => line.fulfilled <= 0);
  const expectedStatus = isHeld && deriveStatus(lines) === 'placed' ? status : deriveStatus(lines);
  if (status !== expectedStatus) {
    const message = `Order ${orderId}: status (${status}) differs from the one that its lines imply (${expectedStatus}).`;
    state.addProblem('status_mismatch', message, { orderId });
  }
}

function checkLine(state: AuditState, { id: orderId, location }: Order, line: OrderLine): void {
  const { sku } = line;
  if (line.tracked) state.getExpectedLevel({ sku, location }).toShip += getOpenQuantity(line);
  const violation = findCountViolation(line);
  if (violation)
    state.addProblem('impossible_counts', `Order ${orderId}, SKU ${sku}: ${violation}.`, { orderId, sku });
}

function findCountViolation({
  quantity,
  fulfilled,
  cancelled,
  cancelledWhileHeld,
  returned,
}: OrderLine): string | undefined {
  if (fulfilled + cancelled > quantity)
    return `fulfilled (${fulfilled}) + cancelled (${cancelled}) exceeds quantity (${quantity})`;
  if (cancelledWhileHeld < 0 || cancelledWhileHeld > cancelled)
    return `cancelledWhileHeld (${cancelledWhileHeld}) is not between 0 and cancelled (${cancelled})`;
  if (returned < 0 || returned > fulfilled)
    return `returned (${returned}) is not between 0 and fulfilled (${fulfilled})`;
  return undefined;
}

function checkMovements(
  state: AuditState,
  { id: orderId, lines, location }: Order,
  movements: MovementRow[],
): void {
  // For each SKU, the deltas that the lines imply, less those in the ledger.
  const remainders = new Map(lines.map(({ sku }) => [sku, { ordered: 0, cancelled: 0, returned: 0 }]));
  for (const line of lines) {
    const remainder = remainders.get(line.sku)!;
    remainder.returned += line.returned;
    if (!line.tracked) continue;
    remainder.ordered -= line.quantity;
    remainder.cancelled += line.cancelled;
  }
  const mismatchedSkus = new Set<string>();
  for (const movement of movements) {
    const { sku, kind, delta } = movement;
    const remainder = movement.location === location ? remainders.get(sku) : undefined;
    if (remainder)
      remainder[kind === 'order' ? 'ordered' : kind === 'return' ? 'returned' : 'cancelled'] -= delta;
    else mismatchedSkus.add(sku);
  }
  // A return without `restock` has no movement, so `returned` may stay positive.
  for (const [sku, { ordered, cancelled, returned }] of remainders)
    if (ordered !== 0 || cancelled !== 0 || returned < 0) mismatchedSkus.add(sku);
  for (const sku of mismatchedSkus) {
    const message = `Order ${orderId}, SKU ${sku}: the movements do not match the quantities of its lines.`;
    state.addProblem('movements_mismatch', message, { orderId, sku });
  }
}
