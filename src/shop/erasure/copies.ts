import { editStoredValue, readAsJson } from '../../core/serialization';
import type { Where } from '../../store/filter';
import { pickColumns, type Store } from '../../store/store';
import { getColumns, splitIntoChunks } from '../../store/table';
import type { PersonalData } from './personal-data';
import { COPY_SOURCES, type CopySource } from './sources';

/** A request under any operation: an order does not record the operation of the `once.run` that changed it. */
export interface RequestReference {
  requestId: string;
  scope: string;
}

type CopyRow = RequestReference & Record<string, string | null>;

const CHUNK_SIZE = 50;
const SCAN_PAGE_SIZE = 500;
const MAX_TEXT_LENGTH = 1000;
const MAX_UPDATE_ATTEMPTS = 5;

const formatReference = ({ requestId, scope }: RequestReference): string => `${requestId}\n${scope}`;

/** Removes `personalData` from the stored results and messages of `requests`. */
export async function eraseCopies(
  store: Store,
  requests: RequestReference[],
  personalData: PersonalData,
): Promise<void> {
  const distinct = [...new Map(requests.map((request) => [formatReference(request), request])).values()];
  for (const chunk of splitIntoChunks(distinct, 1, CHUNK_SIZE)) {
    const references = new Set(chunk.map(formatReference));
    const where = {
      requestId: { in: chunk.map(({ requestId }) => requestId) },
      scope: { in: chunk.map(({ scope }) => scope) },
    };
    const copies: [CopySource, CopyRow][] = [];
    for (const source of COPY_SOURCES) {
      const rows = (await searchRows(store, source, where)).filter(
        (row) => references.has(formatReference(row)) && isInSource(source, row),
      );
      for (const row of rows) copies.push([source, row]);
      const { child } = source;
      if (!child) continue;
      const keys = rows.map(({ id }) => ({ [child.table.key[0]!]: id }));
      const [childRows] = await store.load([{ table: child.table, keys }]);
      for (const row of childRows as CopyRow[]) copies.push([child, row]);
    }
    const addOrderCopies = (stored: string): string => {
      personalData.addOrderCopies(readAsJson(stored));
      return stored;
    };
    for (const [source, row] of copies) mapValues(source, row, addOrderCopies);
    for (const [source, row] of copies) await redactRow(store, source, row, personalData);
  }
}

/** Reads every stored result and message, and returns the requests of those that contain one of `terms`. */
export async function scanForRequests(
  read: (work: (store: Store) => Promise<CopyRow[]>) => Promise<CopyRow[]>,
  terms: string[],
): Promise<RequestReference[]> {
  const requests: RequestReference[] = [];
  for (const source of COPY_SOURCES) {
    for (let lastId: string | undefined, hasMore = true; hasMore;) {
      const page = await read((store) =>
        searchRows(store, source, { requestId: { gt: lastId } }, SCAN_PAGE_SIZE),
      );
      hasMore = page.length === SCAN_PAGE_SIZE;
      lastId = page.at(-1)?.requestId;
      // A request id is not unique, so the page may have ended among the rows of the last one.
      const remainder = hasMore
        ? await read((store) => searchRows(store, source, { requestId: lastId }))
        : [];
      for (const { requestId, scope, [source.valueColumn]: stored } of [...page, ...remainder])
        if (terms.some((term) => stored?.includes(term))) requests.push({ requestId, scope });
    }
  }
  return requests;
}

async function searchRows(
  store: Store,
  { table }: CopySource,
  where: Where,
  take?: number,
): Promise<CopyRow[]> {
  return (await store.search({ table, where, orderBy: ['requestId', 'asc'], take })).rows as CopyRow[];
}

/** Filters in memory, because a condition on `state` could make the planner choose that column's index. */
const isInSource = ({ states }: CopySource, row: CopyRow): boolean => states?.includes(row.state!) ?? true;

/** Returns the text of the row's value column, with `map` applied to each stored value in it. */
function mapValues(source: CopySource, row: CopyRow, map: (stored: string) => string): string | null {
  const text = row[source.valueColumn] ?? null;
  return text && (source.mapValues?.(text, map) ?? map(text));
}

/** A compare-and-set, so that it undoes neither a concurrent prune nor the erasure of another customer in the same row. */
async function redactRow(
  store: Store,
  source: CopySource,
  row: CopyRow,
  personalData: PersonalData,
  attempt = 1,
): Promise<void> {
  const { table, valueColumn, textColumns = [] } = source;
  const stored = row[valueColumn];
  // A shop command that only shares the request id, such as saveProduct, holds no customer's data.
  if (row.operation?.startsWith('shop.') && !stored?.includes('"customer":')) return;
  const redactStored = (text: string): string =>
    editStoredValue(text, (value) => personalData.redactValue(value));
  const data = { [valueColumn]: mapValues(source, row, redactStored) };
  for (const column of textColumns) {
    if (row[column])
      data[column] = personalData.redactText(row[column]).slice(0, MAX_TEXT_LENGTH).toWellFormed();
  }
  if (Object.entries(data).every(([column, text]) => text === row[column])) return;

  const key = pickColumns(row, getColumns(table, table.key)) as Where;
  const expectedCount = attempt === MAX_UPDATE_ATTEMPTS ? 1 : undefined;
  if ((await store.update({ table, where: { ...key, [valueColumn]: stored }, data, expectedCount })) > 0)
    return;
  const [[latest]] = (await store.load([{ table, keys: [key] }])) as [CopyRow[]];
  if (latest && isInSource(source, latest)) await redactRow(store, source, latest, personalData, attempt + 1);
}
