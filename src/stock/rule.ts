import { formatList, refuse, type Refusal, type Verdict } from '../core/results';
import { toFieldValue, type Counter, type CounterChange, type CounterRow } from '../store/counter';

/** Decides a `take` or a `put`. `rows` holds the row of each id that has one; two spellings of an id may share it. */
export function decideStockChange(
  { key, column }: Counter,
  deltas: ReadonlyMap<string, bigint>,
  rows: ReadonlyMap<string, CounterRow>,
): Verdict<CounterChange[], Refusal> {
  const toIds = (ids: string[]): unknown[] => ids.map((id) => toFieldValue(key, id));
  const toUnits = (units: bigint): unknown => toFieldValue(column, units);

  const unknownIds: string[] = [];
  const changesByRow = new Map<string, CounterChange>();
  for (const [id, delta] of deltas) {
    const row = rows.get(id);
    if (!row || row.units === null) {
      unknownIds.push(id);
      continue;
    }
    const change = changesByRow.getOrInsert(row.id, { id: row.id, delta: 0n, units: row.units });
    change.delta += delta;
    change.units += delta;
  }
  if (unknownIds.length > 0) {
    const message = `No such product, or its stock is not set: ${formatList(unknownIds)}.`;
    return refuse('unknown_product', message, { ids: toIds(unknownIds) });
  }

  const changes = [...changesByRow.values()];
  const shortages = changes
    .filter(({ delta, units }) => delta < 0n && units < 0n)
    .map(({ id, delta, units }) => ({
      id: toFieldValue(key, id),
      requested: toUnits(-delta),
      available: toUnits(units - delta),
    }));
  if (shortages.length > 0) {
    const descriptions = shortages.map(
      ({ id, requested, available }) => `${id} (asked ${requested}, had ${available})`,
    );
    return refuse('insufficient_stock', `Not enough stock: ${formatList(descriptions)}.`, { shortages });
  }

  const overflowingIds = changes.filter(({ units }) => units > column.max).map(({ id }) => id);
  if (overflowingIds.length === 0) return { ok: true, value: changes };
  const message = `The stock of ${formatList(overflowingIds)} would pass ${column.max}.`;
  return refuse('limit_exceeded', message, { ids: toIds(overflowingIds), limit: toUnits(column.max) });
}
