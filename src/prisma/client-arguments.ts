// Builds the arguments of Prisma Client API calls.
import { randomInt, randomUUID } from 'node:crypto';
import { omitUndefined } from '../core/objects';
import type { Change, Where } from '../store/filter';
import { pickColumns } from '../store/store';
import { splitIntoChunks } from '../store/table';

/** From this many rows on, one statement for each costs more than the alternative. */
export const MANY_ROWS = 3;
/** The most parameters for the rows of one update. A longer OR is slow to compile and to plan. */
const MAX_OR_PARAMETERS = 200;

export const toPrismaWhere = (where: Where): object =>
  Object.fromEntries(
    Object.entries(omitUndefined(where)).map(([name, value]) => [
      name,
      value && typeof value === 'object' ? omitUndefined(value) : value,
    ]),
  );

/** A condition that is always true but differs at each call, so that a caching extension cannot serve the read. */
export function createNonceFilter(key: string, maxKey: number | undefined): object {
  const nonce = maxKey === undefined ? randomUUID() : randomInt(Math.min(maxKey, 2 ** 31));
  return { OR: [{ [key]: nonce }, { [key]: { not: nonce } }] };
}

/** Groups rows whose numbers change by the same amounts, and whose other columns get the same values. */
export function* groupUpdates({
  table,
  update = [],
  before,
}: Change): Generator<[data: object, rows: object[]]> {
  if (!before || update.length < MANY_ROWS) {
    for (const row of update) yield [pickColumns(row, table.mutableColumns), [row]];
    return;
  }
  const groups = Map.groupBy(update, (row) => {
    const stored = before(row);
    const data = table.mutableColumns.map(({ name }) => {
      const value: unknown = Reflect.get(row, name);
      return [name, typeof value === 'number' ? { increment: value - Reflect.get(stored, name) } : value];
    });
    return JSON.stringify(Object.fromEntries(data));
  });
  for (const [json, rows] of groups)
    for (const chunk of splitIntoChunks(rows, table.key.length + 1, MAX_OR_PARAMETERS))
      yield [JSON.parse(json), chunk];
}
