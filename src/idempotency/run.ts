import { z } from 'zod';
import { hashedText } from '../core/serialization';
import { callback, exactKey, parse, parseOrThrow } from '../core/validation';
import type { Call } from '../scheduling/call';
import { ISOLATION_LEVELS, type IsolationLevel } from '../store/driver';
import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import { retry } from '../transaction/retry';
import type { Transaction } from '../transaction/transaction';
import { RefusalResult } from './callback-output';
import type { AnyOutcome } from '../core/results';
import { createCompletedRecord, insertOrFindRecord, shouldStoreVerdict } from './record';
import {
  checkScope,
  createInvalidOutcome,
  createRequest,
  operationName,
  requestOptions,
  type Request,
  type RequestOptions,
} from './request';
import { runCallback, type Work } from './run-callback';
import { getCompletionType, readOutcome, readVerdict } from './stored-outcome';
import { RECORDS } from './table';

/** How the transaction of a callback runs. */
export interface CallbackOptions {
  /** Default `ReadCommitted`, whatever the default of the server or the client. */
  isolationLevel?: IsolationLevel;
  /**
   * Callbacks with the same key run one at a time, across operations, scopes and processes.
   *
   * @example
   * lockKey: `cart:${user.id}`
   */
  lockKey?: string;
}

export interface RunRequest<Input> extends RequestOptions, CallbackOptions {
  /** Names the kind of request, such as `checkout`. The prefix `shop.` is reserved. */
  operation: string;
  /** Hashed to detect reuse of a `requestId`. It may hold JSON and Prisma's values. Use `null` for none. */
  input: Input;
}

// An `undefined` key is refused: it would silently take no lock.
export const callbackOptions = z.strictObject({
  isolationLevel: z.enum(ISOLATION_LEVELS).optional(),
  lockKey: exactKey.exactOptional(),
});

const runRequestSchema = requestOptions.extend({
  operation: operationName,
  input: hashedText,
  ...callbackOptions.shape,
});
const workSchema = z.object({ callback: callback<Work>() });

export function runRequest(manager: TransactionManager, given: unknown, work: Work): Promise<AnyOutcome> {
  const parsed = checkScope(manager.settings, parse(runRequestSchema, given));
  if (!parsed.ok) return Promise.resolve(createInvalidOutcome(parsed.error, given));
  parseOrThrow(workSchema, { callback: work });
  const { operation, input, signal, isolationLevel, lockKey } = parsed.value;
  const request = createRequest(operation, input, parsed.value);
  const { requestId } = request.id;
  assertOutsideCallback('once.run', requestId);

  const options = { operation, requestId, signal, getCompletionType, isolationLevel, callbackOf: operation };
  return retry(manager.settings, options, (call) =>
    manager
      .runTransaction([call], options, (tx) => claimAndRunCallback(manager, tx, request, work, lockKey))
      .catch((error: unknown) => {
        if (!(error instanceof RefusalResult) || call.isSettled) throw error;
        return storeRefusal(manager, call, request, error);
      }),
  );
}

/** The id is claimed before the callback runs, so a duplicate waits on the claim and then replays. */
async function claimAndRunCallback(
  manager: TransactionManager,
  tx: Transaction,
  request: Request,
  work: Work,
  lockKey: string | undefined,
): Promise<AnyOutcome> {
  const claim = createCompletedRecord(request, true, null, new Date().toISOString());
  const existing = await insertOrFindRecord(tx, claim);
  tx.needsNoCommit = existing !== undefined;
  if (existing) return readOutcome(manager, existing, request.hash);

  const { result, changes } = await runCallback(tx, request.id, work, lockKey);
  await tx.store.save([{ table: RECORDS, update: [{ ...claim, outcome: result }] }, ...changes]);
  return {
    requestId: request.id.requestId,
    replayed: false,
    ok: true,
    value: await manager.readValue(result),
  };
}

/**
 * The callback's transaction has rolled back with its claim, which saves every successful request a
 * savepoint. A duplicate may take the id before the refusal is stored; then both return its outcome.
 */
async function storeRefusal(
  manager: TransactionManager,
  call: Call,
  request: Request,
  refusal: RefusalResult,
): Promise<AnyOutcome> {
  const verdict = await readVerdict(manager, refusal);
  if (shouldStoreVerdict(request, verdict)) {
    const record = createCompletedRecord(request, false, refusal.text, new Date().toISOString());
    const existing = await manager.runTransaction([call], { isUrgent: true }, (tx) =>
      insertOrFindRecord(tx, record),
    );
    if (existing) return readOutcome(manager, existing, request.hash);
  }
  return { requestId: request.id.requestId, replayed: false, ...verdict };
}
