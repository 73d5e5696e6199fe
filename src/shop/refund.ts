// All arithmetic is in bigint, because a product of two amounts can exceed 2^53.
import type { Adjustment } from './adjustments';
import { formatLineId } from './lines';

type PricedLine = Record<'sku' | 'key', string> &
  Record<'unitPriceMinor' | 'quantity' | 'cancelled' | 'cancelledWhileHeld' | 'returned', number>;

interface PricedOrder {
  totalMinor: number;
  lines: PricedLine[];
  adjustments: readonly Adjustment[];
}

/** Some units of an order, and their part of its lines' values. */
interface Portion {
  units: bigint;
  value: bigint;
}

/** The value of each line: the price of its units plus its own adjustments. */
export function calculateLineValues({ lines, adjustments }: Omit<PricedOrder, 'totalMinor'>): bigint[] {
  const sums = new Map<string, bigint>();
  for (const { line, amountMinor } of adjustments) {
    if (line) sums.set(formatLineId(line), (sums.get(formatLineId(line)) ?? 0n) + BigInt(amountMinor));
  }
  return lines.map(
    (line) => BigInt(line.unitPriceMinor) * BigInt(line.quantity) + (sums.get(formatLineId(line)) ?? 0n),
  );
}

/** floor(`amount` × `part` / `whole`). `whole` is 0 with a `part` only in corrupt rows, which audit must be able to read. */
const prorate = (amount: bigint, part: bigint, whole: bigint): bigint =>
  whole === 0n ? 0n : (amount * part) / whole;

/** The share of `amountMinor` for `part`: by value, or by units if `whole` has no value. */
function calculateShare(amountMinor: number, part: Portion, whole: Portion): number {
  const measure = whole.value === 0n ? 'units' : 'value';
  return Number(prorate(BigInt(amountMinor), part[measure], whole[measure]));
}

/** Each line is rounded separately, so that no remainder moves from one line to another. */
function sumPortions(order: PricedOrder): Record<'ordered' | 'unpaid' | 'paid' | 'refunded', Portion> {
  const [ordered, unpaid, refunded] = [0, 1, 2].map(() => ({ units: 0n, value: 0n })) as [
    Portion,
    Portion,
    Portion,
  ];
  calculateLineValues(order).forEach((value, index) => {
    const line = order.lines[index]!;
    const [units, unpaidUnits] = [BigInt(line.quantity), BigInt(line.cancelledWhileHeld)];
    const refundedUnits = BigInt(line.cancelled + line.returned) - unpaidUnits;
    const unpaidValue = prorate(value, unpaidUnits, units);
    addToPortion(ordered, units, value);
    addToPortion(unpaid, unpaidUnits, unpaidValue);
    addToPortion(refunded, refundedUnits, prorate(value - unpaidValue, refundedUnits, units - unpaidUnits));
  });
  const paid = { units: ordered.units - unpaid.units, value: ordered.value - unpaid.value };
  return { ordered, unpaid, paid, refunded };
}

function addToPortion(portion: Portion, units: bigint, value: bigint): void {
  portion.units += units;
  portion.value += value;
}

/** The total, less the share of the units that were cancelled while the order was held. */
export function calculatePayable(order: PricedOrder): number {
  if (order.lines.every((line) => line.cancelledWhileHeld === 0)) return order.totalMinor;
  const { unpaid, ordered } = sumPortions(order);
  return order.totalMinor - calculateShare(order.totalMinor, unpaid, ordered);
}

function calculateTotalRefunded(order: PricedOrder): number {
  const { refunded, paid } = sumPortions(order);
  return calculateShare(calculatePayable(order), refunded, paid);
}

/** A refund is the increase of a cumulative total, so rounding errors do not accumulate. */
export const calculateRefund = (before: PricedOrder, after: PricedOrder): number =>
  calculateTotalRefunded(after) - calculateTotalRefunded(before);
