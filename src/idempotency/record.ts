// The states of a request id. Shop commands, once.run and workflows all go through these functions.
//
//   no record --- the request commits ---> answered --- prune ---> pruned
//       |                                     ^
//       |-- a workflow begins --> running ----' it finishes
//       |
//       `-------- abandon ---------------> abandoned
//
// A record is never deleted, and its key lets only one transaction leave "no record". That is the
// guarantee: the record commits with the request's work, and every attempt looks for it first.
// once.run inserts its record as a claim and adds the outcome before COMMIT, so no other transaction
// ever sees a claim.
import type { DataAccess } from '../transaction/transaction';
import { OrderOnceError } from '../core/errors';
import { refuse, type Refusal, type Verdict, type AnyOutcome } from '../core/results';
import type { Change } from '../store/filter';
import type { StoredVerdict } from './callback-output';
import type { Request } from './request';
import { RECORDS, type RecordKey, type RecordRow } from './table';

export type AnyVerdict = Verdict<unknown, Refusal>;

/** An id as one string. No part of it can hold a line break. */
export const formatRecordKey = (id: RecordKey): string => `${id.requestId}\n${id.operation}\n${id.scope}`;

/** A refusal that is not stored leaves its id free. Malformed input never consumes an id. */
export const shouldStoreVerdict = (request: Request, verdict: AnyVerdict): boolean =>
  verdict.ok || (request.storeRefusal && verdict.error.code !== 'invalid_input');

/** `outcome` is the text of the value if `applied`, otherwise of the refusal. Without one, this is a claim. */
export function createCompletedRecord(
  { id, hash }: Request,
  applied: boolean,
  outcome: string | null,
  now: string,
): RecordRow {
  const { requestId, operation, scope } = id;
  return {
    requestId,
    operation,
    scope,
    state: 'answered',
    applied,
    outcome,
    requestHash: hash,
    createdAt: now,
  };
}

export const isClaim = ({ state, outcome }: RecordRow): boolean => state === 'answered' && outcome === null;

/** `workflowId` is not JSON, so release 0.1.0 throws on it instead of replaying it. */
export const createRunningRecord = (request: Request, workflowId: string, now: string): RecordRow => ({
  ...createCompletedRecord(request, true, workflowId, now),
  state: 'running',
});

/** The change that gives a running record its outcome. */
export const completeRunningRecord = (id: RecordKey, { ok, text }: StoredVerdict): Change => ({
  table: RECORDS,
  patch: {
    where: getRecordKey(id),
    data: { state: 'answered', applied: ok, outcome: text, createdAt: new Date().toISOString() },
    expectedCount: 1,
  },
});

export const isRunning = ({ state }: RecordRow): boolean => state === 'running';

export function createAbandonedRecord(id: RecordKey, now: string): RecordRow {
  return { ...id, state: 'abandoned', applied: false, outcome: null, requestHash: null, createdAt: now };
}

/** Which records can be pruned, and what that changes. */
export const PRUNING = { from: { state: 'answered' }, to: { state: 'pruned', outcome: null } } as const;

const getRecordKey = ({ requestId, operation, scope }: RecordKey): RecordKey => ({
  requestId,
  operation,
  scope,
});

/** A stored outcome is returned only once its record is as durable as it was for the request that wrote it. */
export async function waitForReplication({ session }: DataAccess, [record]: RecordRow[]): Promise<void> {
  if (record) await session.waitForReplication({ table: RECORDS, keys: [getRecordKey(record)] });
}

/** The records of those `ids` that have one. */
export async function findRecords(access: DataAccess, ids: RecordKey[]): Promise<RecordRow[]> {
  const [records] = await access.store.load([{ table: RECORDS, keys: ids }]);
  await waitForReplication(access, records);
  return records;
}

/** Inserts `record`, or returns the one that already has its id. It waits for a duplicate that is running. */
export async function insertOrFindRecord(
  access: DataAccess,
  record: RecordRow,
): Promise<RecordRow | undefined> {
  const existing = await access.store.insertOrFind(RECORDS, record);
  if (existing) await waitForReplication(access, [existing]);
  return existing;
}

/** The outcome that a record stands for. With `hash`, the outcome for a request with that input. */
export function getOutcome(
  record: RecordRow,
  hash?: string,
  read: (text: string) => unknown = JSON.parse,
): AnyOutcome {
  const { requestId, state, applied, outcome } = record;
  if (isClaim(record)) {
    const message = `Something committed the transaction of ${requestId} before its callback had ended, so it may be half done.`;
    throw new OrderOnceError('invalid_result', message, { requestId });
  }
  const toOutcome = (verdict: AnyVerdict): AnyOutcome => ({ requestId, replayed: false, ...verdict });
  if (state === 'abandoned') {
    return toOutcome(
      refuse('request_abandoned', 'This request was abandoned and will never run. Use a new requestId.'),
    );
  }
  const isMismatch = hash !== undefined && hash !== record.requestHash;
  if (isRunning(record)) {
    if (isMismatch) {
      const message =
        'This requestId was used with other input, and that request is still running. Wait for its outcome before you send another.';
      return toOutcome(refuse('request_mismatch', message, { applied, unfinished: true }));
    }
    const message = `${record.operation} has begun and is not finished. Send requestId ${requestId} again, or ask later.`;
    throw new OrderOnceError('outcome_unknown', message, { requestId });
  }
  if (isMismatch) {
    const message = applied
      ? 'This requestId was used with other input, and that request took effect. Check its result before you send another.'
      : 'This requestId was used with other input, and that request was refused. Use a new requestId.';
    return toOutcome(refuse('request_mismatch', message, { applied }));
  }
  if (state === 'pruned') {
    const message = `This request ${applied ? 'took effect' : 'was refused'}, and its result has been pruned.`;
    return toOutcome(refuse('request_expired', message, { applied }));
  }
  return applied
    ? { requestId, replayed: true, ok: true, value: read(outcome!) }
    : { requestId, replayed: true, ok: false, error: read(outcome!) as Refusal };
}
