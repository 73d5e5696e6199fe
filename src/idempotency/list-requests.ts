import { z } from 'zod';
import { createPage, cursor, pageLimit, type Page, type PageQuery } from '../core/pagination';
import { exactKey, instant, parseOrThrow } from '../core/validation';
import type { Where } from '../store/filter';
import { compareStrings, getColumns, type Table } from '../store/table';
import type { TransactionManager } from '../transaction/manager';
import { scope, type Scope } from './request';
import { RECORDS, type RecordKey, type RecordRow } from './table';

export interface RequestsQuery extends PageQuery {
  /** The user or tenant, or `GLOBAL_SCOPE` for the requests that have none. */
  scope: Scope;
  operation?: string;
  /** Inclusive. */
  createdFrom?: Date | string;
  /** Exclusive. */
  createdBefore?: Date | string;
}

/** `once.get` returns its outcome. */
export interface RequestSummary {
  requestId: string;
  operation: string;
  /** Empty if it has none. */
  scope: string;
  /** `answered` has a stored outcome, `pruned` had one, and `running` is an unfinished workflow. */
  state: 'answered' | 'pruned' | 'abandoned' | 'running';
  /** Whether it took effect. True while it is running, since a part of it may have. */
  applied: boolean;
  /** When it ended. While it is running, when it began. */
  createdAt: string;
}

type Position = RecordKey & Pick<RecordRow, 'createdAt'>;

function selectColumns<Row extends object>(names: string[]): Table<Row> {
  return { ...RECORDS, columns: getColumns(RECORDS, [...RECORDS.key, ...names]), row: undefined };
}

/** InnoDB has all of these in the index, so a filter by `operation` reads no row that it then rejects. */
const POSITIONS = selectColumns<Position>(['createdAt']);
const SUMMARIES = selectColumns<RequestSummary>(['state', 'applied', 'createdAt']);

/** Unique within a scope, and in the order of the listing. No part of it can contain a line break. */
const getSortKey = ({ createdAt, requestId, operation }: Position): string =>
  `${createdAt}\n${requestId}\n${operation}`;
const compareNewestFirst = (a: Position, b: Position): number => compareStrings(getSortKey(b), getSortKey(a));
const encodeCursor = (position: Position): string => Buffer.from(getSortKey(position)).toString('base64url');
const decodeCursor = (encoded: string): string => Buffer.from(encoded, 'base64url').toString();
const getTimeOfKey = (sortKey: string): string => sortKey.split('\n')[0]!;

const requestsQuery = z
  .strictObject({
    scope,
    operation: exactKey.optional(),
    createdFrom: instant.optional(),
    createdBefore: instant.optional(),
    limit: pageLimit,
    cursor: cursor(
      z
        .string()
        .transform(decodeCursor)
        .transform(getTimeOfKey)
        .pipe(z.iso.datetime({ precision: 3 })),
    ).optional(),
  })
  .refine((query) => 'scope' in query, {
    path: ['scope'],
    message: "is required. Pass the user's or tenant's id, or GLOBAL_SCOPE",
  });

/** @internal */
export async function listRequests(
  manager: TransactionManager,
  given: RequestsQuery,
): Promise<Page<RequestSummary>> {
  const query = parseOrThrow(requestsQuery, given);
  const { limit, createdFrom, createdBefore } = query;
  const call = { operation: 'once.listRequests' };
  const findPositions = async (createdAt: Where[string], take?: number): Promise<Position[]> => {
    const where = { scope: query.scope, operation: query.operation, createdAt };
    const { rows } = await manager.read(call, ({ store }) =>
      store.search({ table: POSITIONS, where, orderBy: ['createdAt', 'desc'], take }),
    );
    return rows;
  };

  // The index does not order the records of one millisecond, so those at both ends of the page are all read.
  const afterKey = query.cursor && decodeCursor(query.cursor);
  const afterTime = afterKey && getTimeOfKey(afterKey);
  const first = afterKey ? (await findPositions(afterTime)).filter((row) => getSortKey(row) < afterKey) : [];
  const older = await findPositions({ gte: createdFrom, lt: afterTime ?? createdBefore }, limit + 1);
  const lastTime = older[limit]?.createdAt;
  const last = lastTime ? await findPositions(lastTime) : [];

  const positions = [...first, ...older.filter(({ createdAt }) => createdAt !== lastTime), ...last];
  const { items, nextCursor } = createPage(positions.sort(compareNewestFirst), limit, encodeCursor);
  if (items.length === 0) return { items: [], nextCursor };
  const [requests] = await manager.read(call, ({ store }) => store.load([{ table: SUMMARIES, keys: items }]));
  return { items: requests.sort(compareNewestFirst), nextCursor };
}
