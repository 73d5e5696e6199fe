import { isOrderOnceError, OrderOnceError } from '../core/errors';
import type { AnyOutcome } from '../core/results';
import { getCompletionType } from '../idempotency/stored-outcome';
import type { Call } from '../scheduling/call';
import { retry } from '../transaction/retry';
import type { Definition } from './definitions';
import { ConcurrentExecutionError, DeadLetterError, RequestCompletedError } from './errors';
import { Execution } from './execution';
import { Journal } from './journal';
import { planFailure } from './plans';

/** The errors of executions that left their workflow a dead letter. */
const deadLetterErrors = new WeakSet<object>();

export const isDeadLetterError = (error: unknown): boolean => deadLetterErrors.has(Object(error));

/** Executes a workflow until it has an outcome or fails, within one call's deadline. */
export function executeWorkflow(
  definition: Definition,
  journal: Journal,
  signal?: AbortSignal,
): Promise<AnyOutcome> {
  const { operation, requestId } = journal.id;
  return retry(journal.manager.settings, { operation, requestId, signal, getCompletionType }, (call) => {
    // Each step has a call of its own, and any of them may have committed by the deadline.
    call.reachedServer = true;
    return executeWithRestarts(definition, journal, call);
  });
}

async function executeWithRestarts(
  definition: Definition,
  journal: Journal,
  call: Call,
): Promise<AnyOutcome> {
  const execution = new Execution(definition, journal);
  call.cancelAttempt = () => execution.abort(new Error('The call has ended, so its steps are stopped.'));
  try {
    return await execution.run().catch((error: unknown) => recordFailure(error, execution, journal, call));
  } catch (error) {
    if (error instanceof RequestCompletedError) return error.outcome;
    if (!(error instanceof ConcurrentExecutionError) || call.isSettled) throw error;
    return executeWithRestarts(definition, new Journal(journal.manager, journal.id), call);
  }
}

/** Rethrows `error` unchanged only if the workflow has not begun. Another execution may have completed the failed step. */
async function recordFailure(
  error: unknown,
  { failedStep }: Execution,
  journal: Journal,
  call: Call,
): Promise<never> {
  if (isControlFlow(error) || call.isSettled) throw error;
  // One more query would add to the overload.
  if (!journal.mayHaveBegun && isTransient(error)) throw error;

  const controller = new AbortController();
  const { signal } = controller;
  call.cancelAttempt = () => controller.abort();
  try {
    if (!journal.workflow) await journal.load(signal);
    if (journal.workflow) await journal.commit({ signal }, planFailure(journal.history, error, failedStep));
  } catch (recordingError) {
    if (isControlFlow(recordingError)) throw recordingError;
    if (isTransient(recordingError)) throw createUnfinishedError(journal, error);
  }
  throw journal.mayHaveBegun ? createUnfinishedError(journal, error) : error;
}

const isControlFlow = (error: unknown): boolean =>
  error instanceof RequestCompletedError || error instanceof ConcurrentExecutionError;

const isTransient = (error: unknown): boolean =>
  isOrderOnceError(error) && (error.code === 'overloaded' || error.code === 'outcome_unknown');

function createUnfinishedError({ id, workflow }: Journal, cause: unknown): OrderOnceError {
  const { operation, requestId } = id;
  // The message of any other error may hold a customer's data, so it is left in `cause`.
  const isOwnError = cause instanceof DeadLetterError || (isOrderOnceError(cause) && !isTransient(cause));
  const detail = isOwnError ? ` ${(cause as Error).message}` : '';
  const message = `${operation} is not finished, and part of it may have taken effect.${detail} Send requestId ${requestId} again to find out.`;
  const error = new OrderOnceError('outcome_unknown', message, { requestId, cause });
  if (workflow?.state === 'dead') deadLetterErrors.add(error);
  return error;
}
