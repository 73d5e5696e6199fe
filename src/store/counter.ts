import type { Verdict } from '../core/results';
import type { Model, ModelField } from './driver';
import type { Table } from './table';

/** A field with the range of its values, if it is an integer. */
export interface CounterField extends ModelField {
  min: bigint;
  max: bigint;
}

/** An integer column of the application's own table, and the unique key that identifies its rows. */
export interface Counter {
  table: Table;
  model: Model;
  key: CounterField;
  column: CounterField;
  /** The `@updatedAt` fields, which every update sets. */
  timestamps: ModelField[];
}

/** `id` is spelled as the database stores it. */
export interface CounterRow {
  id: string;
  units: bigint | null;
}

export interface CounterChange {
  id: string;
  delta: bigint;
  /** The value after the change. */
  units: bigint;
}

export interface CounterUpdate<Refused> {
  counter: Counter;
  /** The amount to add, by id as the caller spelled it. */
  deltas: ReadonlyMap<string, bigint>;
  /**
   * Is called with the row of each id that has one. It must accept if every id has a row of its own,
   * no decrement ends below zero and no increment ends above the column's maximum.
   */
  decide(rows: ReadonlyMap<string, CounterRow>): Verdict<CounterChange[], Refused>;
}

/** Converts a key or a number of units to the JavaScript type that Prisma uses for the field. */
export function toFieldValue({ type }: ModelField, value: string | bigint): string | number | bigint {
  return type === 'String' ? String(value) : type === 'Int' ? Number(value) : BigInt(value);
}

export const toCounterRow = (id: unknown, units: unknown): CounterRow => ({
  id: String(id),
  units: units === null ? null : BigInt(units as string),
});

/** Maps each id to its row. Only the database knows which spellings its collation treats as equal. */
export async function findCounterRows(
  { counter, deltas }: CounterUpdate<unknown>,
  readRows: (ids: string[]) => Promise<CounterRow[]>,
): Promise<Map<string, CounterRow>> {
  const ids = [...deltas.keys()];
  const rows = new Map((await readRows(ids)).map((row) => [row.id, row]));
  const unmatchedIds = ids.filter((id) => !rows.has(id));
  if (counter.key.type !== 'String' || rows.size === 0 || unmatchedIds.length === 0) return rows;
  if (unmatchedIds.length > 1 && (await readRows(unmatchedIds)).length === 0) return rows;
  for (const id of unmatchedIds) {
    const [row] = await readRows([id]);
    if (row) rows.set(id, row);
  }
  return rows;
}
