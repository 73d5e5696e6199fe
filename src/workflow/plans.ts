// The rules of an execution's commits. Each plan is a pure function of the workflow's row and its history.
import { formatError } from '../core/error-text';
import { isNonRetryableError, isOrderOnceError } from '../core/errors';
import type { StoredVerdict } from '../idempotency/callback-output';
import type { Work } from '../idempotency/run-callback';
import {
  AlreadyDeadError,
  ConcurrentExecutionError,
  createUnreachedStepError,
  DeadLetterError,
  ExpiredCallError,
} from './errors';
import { hasResult, type History } from './history';
import { deriveIdempotencyKey } from './keys';
import { toDead, toEnded, type WorkflowChange } from './rows';
import type { StepRow, WorkflowRow } from './tables';

/** What one commit changes, besides saving the unsaved results. */
export interface Edit {
  change?: WorkflowChange;
  step?: StepRow;
  /** A callback that runs in the transaction. `step` is saved with its result. */
  work?: Work;
  /** Ends the request, and deletes the steps' results. */
  outcome?: StoredVerdict;
}

/** Returns undefined if there is nothing to commit. It is called again after each reload. */
export type Plan = (workflow: WorkflowRow, now: string) => Edit | undefined;

export type StepStart = Pick<StepRow, 'name' | 'startedAfter'>;

export type FailedStep = StepStart & { kind: 'write' | 'call' };

function assertRunning({ id, state }: WorkflowRow): void {
  if (state !== 'running') throw new AlreadyDeadError(id);
}

function createStep(workflow: WorkflowRow, start: StepStart, kind: 'write' | 'call'): StepRow {
  // Release 0.2.0 did not record calls, and may have made any that its results led to.
  const mayHaveStarted = kind === 'call' && start.startedAfter <= (workflow.importedResultCount ?? -1);
  return {
    workflowId: workflow.id,
    name: start.name,
    kind,
    state: mayHaveStarted ? 'started' : 'blocked',
    result: null,
    idempotencyKey: kind === 'call' ? deriveIdempotencyKey(workflow.keySeed, start.name) : null,
    attempts: 0,
    startedAt: mayHaveStarted ? workflow.createdAt : null,
    completedAt: null,
    position: null,
    startedAfter: start.startedAfter,
  };
}

const addAttempt = (step: StepRow, now: string): StepRow => ({
  ...step,
  state: 'started',
  attempts: step.attempts + 1,
  startedAt: step.startedAt ?? now,
});

export const isExpired = (startedAt: string, giveUpAfterMs: number, now: string): boolean =>
  Date.parse(now) >= Date.parse(startedAt) + giveUpAfterMs;

/** An operator restarts the workflow's window, but never that of a call whose key the provider may have seen. */
export function assertCallAllowed(
  { callWindowStartedAt }: WorkflowRow,
  { name, startedAt }: StepRow,
  giveUpAfterMs: number,
  now: string,
): void {
  if ([callWindowStartedAt, startedAt].some((time) => time && isExpired(time, giveUpAfterMs, now)))
    throw new ExpiredCallError(name, giveUpAfterMs);
}

export const planWrite =
  (history: History, start: StepStart, work: Work): Plan =>
  (workflow, now) => {
    const recorded = history.find(start.name);
    if (hasResult(recorded)) return undefined;
    assertRunning(workflow);
    // A deploy has turned a call into a write.
    if (recorded?.state === 'started') throw createUnreachedStepError(start.name);
    return { step: addAttempt(createStep(workflow, start, 'write'), now), work };
  };

/** Records an attempt. A new call waits while a recorded one is unreached: it may be that call under another name. */
export const planCall =
  (history: History, start: StepStart, giveUpAfterMs: number): Plan =>
  (workflow, now) => {
    const recorded = history.find(start.name);
    if (hasResult(recorded)) return undefined;
    assertRunning(workflow);
    if (recorded?.state !== 'started' && history.findUnreachedCall() !== undefined) return undefined;
    const step = recorded ?? createStep(workflow, start, 'call');
    assertCallAllowed(workflow, step, giveUpAfterMs, now);
    return { step: addAttempt(step, now) };
  };

export const planFinish =
  (history: History, outcome: StoredVerdict): Plan =>
  (workflow, now) => {
    assertRunning(workflow);
    // If a deploy adds a refusal before a committed write, the outcome would contradict that write.
    const unreached = history.findUnreachedCall() ?? (outcome.ok ? undefined : history.findUnreachedResult());
    if (unreached !== undefined) throw createUnreachedStepError(unreached);
    return { change: { ...toEnded(now, 'finished'), input: null, lastError: null }, outcome };
  };

/** A result that cannot be stored is permanent too: a retry under the same key would return it again. */
const isPermanent = (error: unknown): boolean =>
  error instanceof DeadLetterError ||
  isNonRetryableError(error) ||
  (isOrderOnceError(error) && error.code === 'invalid_result');

/** `step` is the one that threw `error`, if one did. */
export const planFailure =
  (history: History, error: unknown, step: FailedStep | undefined): Plan =>
  (workflow, now) => {
    const recorded = step && history.find(step.name);
    if (hasResult(recorded)) throw new ConcurrentExecutionError();
    if (workflow.state === 'dead') return history.unsaved.size > 0 ? {} : undefined;
    // An operator has retried it meanwhile.
    if (error instanceof AlreadyDeadError) throw new ConcurrentExecutionError();
    // The provider's last error is more useful to an operator than the expiry.
    const lastError = (error instanceof ExpiredCallError && workflow.lastError) || formatError(error);
    // The first caller has failed, so `resume` need not wait for RESUME_DELAY_MS. A worker sets its own backoff.
    if (!isPermanent(error))
      return { change: { lastError, ...(workflow.attempts === 0 && { availableAt: now }) } };
    const call = step?.kind === 'call' ? step : undefined;
    const blockedStep = error instanceof DeadLetterError ? error.blockedStep : (call?.name ?? null);
    // `resolve` accepts only a call that has a row.
    const needsRow = call && !recorded && error instanceof ExpiredCallError;
    return {
      change: { lastError, ...toDead(now, blockedStep) },
      step: needsRow ? createStep(workflow, call, 'call') : undefined,
    };
  };
