import { z } from 'zod';
import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import type { Selection, Where } from '../store/filter';
import type { Store } from '../store/store';
import type { Table } from '../store/table';
import { MESSAGES } from '../outbox/table';
import { callback, instant, parseOrThrow, signal } from '../core/validation';
import { LOCKS } from './lock';
import { PRUNING } from './record';
import { scope, type Scope } from './request';
import { RECORDS } from './table';

/** It needs `before`, `scope` or both. */
export type PruneOptions = PruneSettings & ({ before: Date | string } | { scope: Scope });

interface PruneSettings {
  /** Results stored, messages delivered and workflows ended before this time are deleted. */
  before?: Date | string;
  /** Restricts pruning to this user or tenant, and also deletes its dead messages. */
  scope?: Scope;
  /** Ends the call with `outcome_unknown`. Batches that have committed are not rolled back. */
  signal?: AbortSignal;
  /** Is called with the running totals after each batch. */
  onProgress?: (report: PruneReport) => void;
}

/** A batch whose COMMIT response was lost is pruned but not counted. */
export interface PruneReport {
  records: number;
  messages: number;
  /** With `scope`: its pending messages and unfinished workflows, which were kept. Prune again once they have ended. */
  kept?: number;
}

const BATCH_SIZE = 1000;

const pruneOptions = z
  .strictObject({
    before: instant.exactOptional(),
    scope,
    signal: signal.optional(),
    onProgress: callback<(report: PruneReport) => void>().optional(),
  })
  .refine((options) => 'before' in options || 'scope' in options, 'must have before or scope');

/** Rows that expire. @internal */
export interface Prunable {
  /** The field of the report that counts them, if any. */
  countedAs?: 'records' | 'messages';
  table: Table;
  where: Where;
  timeColumn: string;
  /** Whether they are pruned by age alone, by scope alone, or by either. */
  by: 'age' | 'scope' | 'either';
  clear(store: Store, selection: Selection): Promise<number>;
}

/** The rows of a module that this one must not import. @internal */
export interface PruneExtension {
  prunable: Prunable;
  /** Its rows that are not pruned yet, and are reported as `kept`. */
  unfinished: Selection[];
}

const removeRows: Prunable['clear'] = (store, selection) => store.remove(selection);
const ENDED_MESSAGES = {
  countedAs: 'messages',
  table: MESSAGES,
  timeColumn: 'availableAt',
  clear: removeRows,
} as const;

const PRUNABLE: Prunable[] = [
  {
    countedAs: 'records',
    table: RECORDS,
    where: PRUNING.from,
    timeColumn: 'createdAt',
    by: 'either',
    clear: (store, selection) => store.update({ ...selection, data: PRUNING.to }),
  },
  { ...ENDED_MESSAGES, where: { state: 'delivered' }, by: 'either' },
  { ...ENDED_MESSAGES, where: { state: 'dead' }, by: 'scope' },
  { table: LOCKS, where: {}, timeColumn: 'lockedAt', by: 'age', clear: removeRows },
];

export async function prune(
  manager: TransactionManager,
  given: PruneOptions,
  extension: PruneExtension,
): Promise<PruneReport> {
  const options = parseOrThrow(pruneOptions, given);
  const call = { operation: 'once.prune', signal: options.signal, isPartOfJob: true };
  assertOutsideCallback(call.operation);
  const report: PruneReport = { records: 0, messages: 0 };
  const isByScope = options.scope !== undefined;
  // Counted first, so that whatever ends meanwhile is either counted or pruned.
  if (isByScope) {
    const unfinished = [{ table: MESSAGES, where: { state: 'pending' } }, ...extension.unfinished];
    report.kept = await manager.runTransactionWithRetry(call, async ({ store }) => {
      let rowCount = 0;
      for (const { table, where } of unfinished)
        rowCount += await store.count({ table, where: { ...where, scope: options.scope } });
      return rowCount;
    });
  }
  // With a time in the future, live traffic would keep this running, and lose its results as they were stored.
  // Records have the time of this process, and messages and workflows that of the database.
  const now = new Date(Math.max(Date.now(), manager.database.dialect.clock.getTime()) + 1).toISOString();
  const before = [options.before ?? now, now].sort()[0]!;

  for (const kind of [...PRUNABLE, extension.prunable].filter(
    ({ by }) => by !== (isByScope ? 'age' : 'scope'),
  )) {
    const prunable = { ...kind, where: { ...kind.where, scope: options.scope } };
    for (let from: string | undefined = new Date(0).toISOString(); from;) {
      const start: string = from;
      const { rowCount, next } = await manager.runTransactionWithRetry(call, ({ store }) =>
        pruneBatch(store, prunable, start, before),
      );
      from = next;
      if (!kind.countedAs) continue;
      report[kind.countedAs] += rowCount;
      options.onProgress?.({ ...report });
    }
  }
  return report;
}

/**
 * A batch is a time range on an index, so each starts where the last one ended, and none scans
 * what has been pruned already. `next` is where the next one starts, if there may be one.
 */
async function pruneBatch(
  store: Store,
  { table, where, timeColumn, clear }: Prunable,
  from: string,
  before: string,
): Promise<{ rowCount: number; next: string | undefined }> {
  const remaining = { ...where, [timeColumn]: { gte: from, lt: before } };
  const { rows } = await store.search({
    table,
    where: remaining,
    orderBy: [timeColumn, 'asc'],
    skip: BATCH_SIZE - 1,
    take: 1,
  });
  const next: string | undefined = rows[0] && Reflect.get(rows[0], timeColumn);
  const batch = next ? { ...where, [timeColumn]: { gte: from, lte: next } } : remaining;
  return { rowCount: await clear(store, { table, where: batch }), next };
}
