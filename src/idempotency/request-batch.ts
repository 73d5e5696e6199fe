import { performance } from 'node:perf_hooks';
import type { BatchAttempt } from '../scheduling/batch-run';
import type { Change, Lookup } from '../store/filter';
import { hasRows } from '../store/store';
import type { Transaction } from '../transaction/transaction';
import type { AnyOutcome } from '../core/results';
import {
  createCompletedRecord,
  findRecords,
  formatRecordKey,
  getOutcome,
  shouldStoreVerdict,
  waitForReplication,
  type AnyVerdict,
} from './record';
import type { Request } from './request';
import { RECORDS, type RecordRow } from './table';

/** The rows that some requests need, locked and in memory. */
export interface LockedRows<Job> {
  /** Applies one request to the rows, or refuses it and leaves them unchanged. */
  decide(request: Job, now: string): AnyVerdict;
  getChanges(): Change[];
}

/** How to lock the rows of some requests. */
export interface LockPlan<Rows> {
  /** The first locks, which are taken in the statement that checks the request ids. */
  lookups: Lookup[];
  /** Is called with the rows of `lookups`, and takes any further locks. */
  complete(results: object[][]): Promise<Rows>;
}

/**
 * Executes a list of requests in one transaction: checks the ids, applies the requests that are new,
 * and saves their records with their changes.
 *
 * A duplicate that commits in between makes the save fail on the record's primary key. That rolls all of
 * this back, and the retry's check finds the duplicate. So does the retry after a lost COMMIT.
 */
export async function executeRequestBatch<Job extends Request>(
  tx: Transaction,
  requests: Job[],
  planLocks: (requests: Job[]) => LockPlan<LockedRows<Job>>,
  recordWrite: BatchAttempt<Job>['recordWrite'],
): Promise<AnyOutcome[]> {
  const { store } = tx;
  const fullPlan = planLocks(requests);
  const { found, loaded } = await store.loadUnlessFound(
    { table: RECORDS, keys: requests.map(({ id }) => id) },
    fullPlan.lookups,
  );
  await waitForReplication(tx, found);
  const records = new Map(found.map((record) => [formatRecordKey(record), record]));
  const newRequests = requests.filter(({ id }) => !records.has(formatRecordKey(id)));
  const plan = loaded ? fullPlan : planLocks(newRequests);
  const rows = await plan.complete(loaded ?? (await store.load(plan.lookups)));
  tx.needsNoCommit = newRequests.length === 0;

  const now = new Date().toISOString();
  const newRecords: RecordRow[] = [];
  const verdicts = new Map<Job, AnyVerdict>();
  const unstored: Job[] = [];
  for (const request of newRequests) {
    const key = formatRecordKey(request.id);
    // A duplicate within the batch replays the first.
    if (records.has(key)) continue;
    const verdict = rows.decide(request, now);
    verdicts.set(request, verdict);
    if (!shouldStoreVerdict(request, verdict)) {
      unstored.push(request);
      continue;
    }
    const record = createCompletedRecord(
      request,
      verdict.ok,
      JSON.stringify(verdict.ok ? verdict.value : verdict.error),
      now,
    );
    records.set(key, record);
    newRecords.push(record);
  }

  // A refusal with no record has no key to conflict on. While it waited for its locks, a duplicate
  // may have taken the last unit, and then it must replay that instead of reporting "sold out".
  for (const record of await findRecords(
    tx,
    unstored.map(({ id }) => id),
  ))
    records.set(formatRecordKey(record), record);
  for (const request of unstored) if (records.has(formatRecordKey(request.id))) verdicts.delete(request);

  const changes = [{ table: RECORDS, insert: newRecords }, ...rows.getChanges()].filter(hasRows);
  const { roundTripMs } = tx;
  const startedAt = performance.now();
  await store.save(changes);
  const writeMs = Math.max(0, performance.now() - startedAt - changes.length * roundTripMs);
  if (changes.length > 0) recordWrite({ roundTripMs, writeMs });

  return requests.map((request) => {
    const verdict = verdicts.get(request);
    if (verdict) return { requestId: request.id.requestId, replayed: false, ...verdict };
    return getOutcome(records.get(formatRecordKey(request.id))!, request.hash);
  });
}
