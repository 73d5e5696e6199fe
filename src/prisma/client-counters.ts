// A counter column through the Prisma Client API.
import { OrderOnceError } from '../core/errors';
import { Fault } from '../core/faults';
import {
  toCounterRow,
  toFieldValue,
  type Counter,
  type CounterChange,
  type CounterRow,
} from '../store/counter';
import { compareStrings } from '../store/table';
import type { ClientModels } from './client-models';

const matchIds = ({ key }: Counter, ids: string[]): object => ({
  [key.name]: { in: ids.map((id) => toFieldValue(key, id)) },
});

export async function readCounters(
  models: ClientModels,
  counter: Counter,
  ids: string[],
  bypassExtensions: boolean,
): Promise<CounterRow[]> {
  const { table, key, column } = counter;
  const options = {
    columns: [key, column],
    maxKey: key.type === 'String' ? undefined : Number(key.max),
    bypassExtensions,
  };
  const rows = await models.findMany<Record<string, unknown>>(table, matchIds(counter, ids), options);
  return rows.map((row) => toCounterRow(row[key.name], row[column.name]));
}

/** One row at a time, because a single update would lock its rows in the order of its plan. */
export async function lockCounters(
  models: ClientModels,
  counter: Counter,
  ids: string[],
): Promise<CounterRow[]> {
  for (const id of ids.toSorted(compareStrings))
    await models.lockRow(counter.table, matchIds(counter, [id]), counter.column.name);
  return readCounters(models, counter, ids, true);
}

/** One update for each distinct delta. `mayBeStale`: the changes were computed from a snapshot older than the locks. */
export async function writeCounters(
  models: ClientModels,
  counter: Counter,
  changes: CounterChange[],
  mayBeStale: boolean,
): Promise<CounterChange[]> {
  const { table, column } = counter;
  let rowCount = 0;
  for (const [delta, group] of Map.groupBy(changes, (change) => change.delta)) {
    const bound =
      delta < 0n ? { gte: toFieldValue(column, -delta) } : { lte: toFieldValue(column, column.max - delta) };
    const amount =
      delta < 0n ? { decrement: toFieldValue(column, -delta) } : { increment: toFieldValue(column, delta) };
    const where = {
      ...matchIds(
        counter,
        group.map(({ id }) => id),
      ),
      [column.name]: bound,
    };
    rowCount += await models.updateMany(table, where, { [column.name]: amount }, group.length);
  }
  const isComplete = rowCount === changes.length;
  if (isComplete && !mayBeStale) return changes;

  // SQL Server reports no row count under NOCOUNT ON, so the values must show that the rows changed.
  const rows = await readCounters(
    models,
    counter,
    changes.map(({ id }) => id),
    true,
  );
  const storedUnits = new Map(rows.map(({ id, units }) => [id, units]));
  if (isComplete)
    return changes.map((change) => ({ ...change, units: storedUnits.get(change.id) ?? change.units }));
  if (changes.every(({ id, units }) => storedUnits.get(id) === units)) return changes;
  if (mayBeStale) throw new Fault('race');
  const message =
    `A row of ${table.name} could be read, but its ${column.name} could not be changed. ` +
    'A query extension, a policy or a trigger treats findMany and updateMany differently.';
  throw new OrderOnceError('invalid_input', message);
}
