import { z } from 'zod';
import { getBackoffMs } from '../core/backoff';
import { formatError } from '../core/error-text';
import { isOrderOnceError, OrderOnceError } from '../core/errors';
import { callHook } from '../core/hooks';
import { callback, parseOrThrow, signal } from '../core/validation';
import { runAround, type Around } from '../outbox/around';
import { Consumer, consumerOptions } from '../outbox/consumer';
import { getServerTimestamp } from '../outbox/leases';
import type { ExecutionResult } from '../outbox/recorder';
import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import { findOriginalDefinition, type Definition } from './definitions';
import { executeWorkflow, isDeadLetterError } from './execute';
import { Journal } from './journal';
import { importLegacyWorkflow, selectLegacyRows } from './legacy';
import { isExpired } from './plans';
import { getRequestKey } from './rows';
import { WORKFLOWS, type WorkflowRow } from './tables';
import type { ResumeOptions, ResumeReport } from './types';

const OPERATION = 'once.resume';
/** How long the workflows of a crashed worker wait. Concurrent executions are safe. */
const MIN_LEASE_MS = 45_000;
const MIN_BACKOFF_MS = 5000;
const MAX_BACKOFF_MS = 15 * 60_000;
/** After `giveUpAfterMs`, a workflow that has failed this often becomes a dead letter even if it has no call to make. */
const MAX_ATTEMPTS = 12;
/** So does one whose lease has expired this often in a row, at any age. */
const MAX_CRASH_COUNT = 5;

const resumeOptions = consumerOptions.extend({
  stopSignal: signal.optional(),
  around: callback<Around>().optional(),
  onError: callback<NonNullable<ResumeOptions['onError']>>().optional(),
});

type Options = z.output<typeof resumeOptions>;

export async function resumeWorkflows(
  definition: Definition,
  rawOptions: unknown = {},
): Promise<ResumeReport> {
  const options = parseOrThrow(resumeOptions, rawOptions);
  assertOutsideCallback(OPERATION);
  if (definition.getManager().dependsOnCaller && !options.around) {
    const message =
      'resume has no caller, so with onBegin or a query extension it needs `around` to restore the ' +
      "tenant's context, as in: around: ({ scope }, run) => tenant.run(scope, run)";
    throw new OrderOnceError('invalid_input', message);
  }
  const manager = definition.getManager().withoutOnBegin();
  const { limit, concurrency } = options;
  const stopSignal = AbortSignal.any(
    [options.signal, options.stopSignal].filter((each) => each !== undefined),
  );
  const importedCount = await importDueWorkflows(manager, definition.name, limit, stopSignal);
  const { succeeded, failed, dead, hasMore } = await new Consumer(manager, {
    operation: OPERATION,
    table: WORKFLOWS,
    queues: [{ state: 'running', name: definition.name }],
    limit,
    concurrency,
    signal: stopSignal,
    leaseMs: Math.max(MIN_LEASE_MS, Math.ceil(1.5 * manager.settings.timeoutMs)),
    execute: (row) =>
      resumeWorkflow(manager, findOriginalDefinition(definition, row.sourceHash), row, options),
  }).run();
  return { finished: succeeded, failed, dead, hasMore: hasMore || importedCount === limit };
}

/** Only those that are due, so that a 0.2.0 process can finish the ones that it is executing. */
async function importDueWorkflows(
  manager: TransactionManager,
  name: string,
  take: number,
  stopSignal: AbortSignal,
): Promise<number> {
  const call = { operation: OPERATION, isPartOfJob: true, signal: stopSignal };
  try {
    const due = { name, state: 'running', availableAt: { lte: getServerTimestamp(manager) } };
    const { rows } = await manager.read(call, ({ store }) =>
      store.search({ ...selectLegacyRows(due), orderBy: ['availableAt', 'asc'], take }),
    );
    for (const { id } of rows)
      await manager.runTransactionWithRetry(call, ({ store }) => importLegacyWorkflow(store, id));
    return rows.length;
  } catch (error) {
    if (stopSignal.aborted) return 0;
    throw error;
  }
}

async function resumeWorkflow(
  manager: TransactionManager,
  definition: Definition,
  row: WorkflowRow,
  options: Options,
): Promise<ExecutionResult<WorkflowRow>> {
  const { id, requestId, attempts } = row;
  const crashCount = attempts - row.reportedAttempts - 1;
  // Computed before the execution: a call that fails after giveUpAfterMs gets one more, which sets blockedStep.
  const isLastAttempt =
    crashCount >= MAX_CRASH_COUNT ||
    (attempts >= MAX_ATTEMPTS &&
      isExpired(row.callWindowStartedAt, definition.giveUpAfterMs, getServerTimestamp(manager)));
  try {
    if (crashCount >= MAX_CRASH_COUNT)
      throw new Error(`Its lease expired ${crashCount} times in a row. It may be crashing its process.`);
    // The client is picked inside `around`, where a proxy returns the tenant's.
    await runAround(options.around, row, () =>
      executeWorkflow(definition, new Journal(definition.getManager(), getRequestKey(row)), options.signal),
    );
    return { row, outcome: 'succeeded' };
  } catch (error) {
    const cause = (isOrderOnceError(error) && error.code === 'outcome_unknown' && error.cause) || error;
    const isDead = isLastAttempt || isDeadLetterError(error);
    callHook(options.onError, cause, { id, requestId, isDead });
    const delayMs = isDead ? 0 : getBackoffMs(attempts, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
    const data = {
      state: isDead ? 'dead' : 'running',
      availableAt: getServerTimestamp(manager, delayMs),
      lastError: formatError(cause),
      reportedAttempts: attempts,
    };
    return { row, outcome: isDead ? 'dead' : 'failed', data };
  }
}
