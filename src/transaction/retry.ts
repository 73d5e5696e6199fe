import { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { isOrderOnceError, OrderOnceError } from '../core/errors';
import { getBackoffMs } from '../core/backoff';
import {
  CallObserver,
  type CompletionType,
  type EventHook,
  type GiveUpReason,
  type EventPayload,
} from '../core/telemetry';
import { Fault } from '../core/faults';
import { addAbortListener } from '../core/abort';
import type { Call, QueuedCall } from '../scheduling/call';

const MAX_WAITING = 100_000;
let waitingCount = 0;

/**
 * An attempt that lost a race sees the winner's row next time. One that keeps losing cannot see it,
 * because a tenant's filter hides it, or it breaks a unique index that the application added.
 */
const MAX_RACES = 12;

export interface RetrySettings {
  timeoutMs: number;
  maxAttempts: number;
  onEvent?: EventHook;
}

export interface CallOptions<Result> {
  operation: string;
  requestId?: string;
  step?: string;
  signal?: AbortSignal;
  /** Overrides the setting. */
  timeoutMs?: number;
  /** It is one of a job's several transactions, so it must not end as `overloaded`, which means that nothing was done. */
  isPartOfJob?: boolean;
  getCompletionType?: (result: Result) => CompletionType;
}

/**
 * The one retry loop. It repeats `attempt` after a `Fault`, and ends by the deadline or the signal
 * even if an attempt never returns.
 */
export function retry<Result>(
  settings: RetrySettings,
  options: CallOptions<Result>,
  attempt: (call: Call) => Promise<Result>,
): Promise<Result> {
  return retryQueued(settings, options, (call) =>
    attempt(call).then(call.succeed.bind(call), call.fail.bind(call)),
  );
}

/** The same, for an attempt that hands its call to a queue. */
export function retryQueued<Result>(
  settings: RetrySettings,
  options: CallOptions<Result>,
  attempt: (call: QueuedCall<Result>) => unknown,
): Promise<Result> {
  return new Promise((resolve, reject) =>
    new RetryingCall(settings, options, attempt, resolve, reject).begin(),
  );
}

// One object, not a set of closures: up to 100,000 of them wait at once.
class RetryingCall<Result> extends AsyncResource implements QueuedCall<Result> {
  readonly timeoutMs: number;
  readonly deadline: number;
  attempt = 0;
  isSettled = false;
  reachedServer = false;
  mayHaveCommitted = false;
  lastFault?: Fault;
  cancelAttempt?: () => void;
  private raceCount = 0;
  private readonly observer: CallObserver;
  private readonly timer: NodeJS.Timeout;
  private stopListening?: () => void;

  constructor(
    private readonly settings: RetrySettings,
    private readonly options: CallOptions<Result>,
    private readonly makeAttempt: (call: QueuedCall<Result>) => unknown,
    private readonly resolve: (result: Result) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    super('orderonce.call');
    this.observer = new CallObserver(options, settings.onEvent);
    this.timeoutMs = options.timeoutMs ?? settings.timeoutMs;
    this.deadline = performance.now() + this.timeoutMs;
    this.timer = setTimeout(onTimeout, this.timeoutMs, this);
  }

  begin(): void {
    const { signal } = this.options;
    if (++waitingCount > MAX_WAITING) return this.shed();
    if (signal?.aborted) return this.giveUp('aborted');
    this.stopListening = signal && addAbortListener(signal, this.giveUp.bind(this, 'aborted'));
    this.start();
  }

  runInContext(work: () => void): void {
    this.runInAsyncScope(() => this.observer.runInSpan(work));
  }

  // These three are called from other callers' contexts, and `onEvent` belongs in this one.
  succeed(result: Result): void {
    if (!this.isSettled) this.runInAsyncScope(this.resolveCall, this, result);
  }

  fail(error: unknown): void {
    if (!this.isSettled) this.runInAsyncScope(this.retryOrGiveUp, this, error);
  }

  shed(): void {
    this.runInAsyncScope(this.giveUp, this, 'overloaded');
  }

  giveUp(reason: GiveUpReason, error?: unknown): void {
    if (this.isSettled) return;
    const { cancelAttempt } = this;
    const explained = reason === 'error' ? this.addRequestId(error) : this.createGiveUpError(reason);
    this.end({ type: 'give_up', reason });
    if (reason !== 'error') cancelAttempt?.();
    this.reject(explained);
  }

  private start(): void {
    this.observer.report({ type: 'attempt' }, ++this.attempt);
    if (this.isSettled) return;
    this.observer.runInSpan(() => this.makeAttempt(this));
  }

  private resolveCall(result: Result): void {
    this.end({ type: this.options.getCompletionType?.(result) ?? 'done' });
    this.resolve(result);
  }

  private retryOrGiveUp(error: unknown): void {
    if (!(error instanceof Fault)) return this.giveUp('error', error);
    if (error.reason === 'race' && error.cause && ++this.raceCount >= MAX_RACES)
      return this.giveUp('error', error.cause);
    this.lastFault = error;
    if (this.attempt >= this.settings.maxAttempts) return this.giveUp('attempts');
    const delayMs = getBackoffMs(this.attempt, 8, 512);
    const pause = setTimeout(() => this.start(), delayMs);
    this.cancelAttempt = () => clearTimeout(pause);
    this.observer.report({ type: 'retry', reason: error.reason, delayMs }, this.attempt);
  }

  private end(payload: EventPayload): void {
    this.isSettled = true;
    // A call that has waited long is in the old generation, and would keep its transaction's garbage alive.
    this.cancelAttempt = undefined;
    waitingCount--;
    clearTimeout(this.timer);
    this.stopListening?.();
    this.observer.report(payload, this.attempt);
  }

  /** The code that finds a schema mismatch may serve a whole batch, and does not know the request. */
  private addRequestId(error: unknown): unknown {
    if (!isOrderOnceError(error) || error.code !== 'schema_mismatch' || error.requestId) return error;
    return new OrderOnceError(error.code, error.message, {
      requestId: this.options.requestId,
      cause: error.cause,
    });
  }

  private createGiveUpError(reason: Exclude<GiveUpReason, 'error'>): OrderOnceError {
    const { operation, requestId, signal } = this.options;
    const cause = reason === 'aborted' ? signal?.reason : this.lastFault?.cause;
    if (reason === 'overloaded' && !this.options.isPartOfJob) {
      const why =
        waitingCount > MAX_WAITING
          ? `${MAX_WAITING} calls are already waiting in this process`
          : `the estimated queue wait exceeds timeoutMs (${this.timeoutMs})`;
      const message = `${operation} was not done: ${why}. Send it again later.`;
      return new OrderOnceError('overloaded', message, { requestId, cause });
    }
    const descriptions = {
      timeout: `got no response within timeoutMs (${this.timeoutMs} ms)`,
      aborted: 'was aborted',
      overloaded: 'was interrupted by overload',
      attempts: `failed ${this.attempt} times`,
    };
    const why = this.lastFault ? ` (last fault: ${this.lastFault.reason})` : '';
    const remedy = requestId
      ? `It may have taken effect. Send requestId ${requestId} again to find out.`
      : 'Try again.';
    return new OrderOnceError('outcome_unknown', `${operation} ${descriptions[reason]}${why}. ${remedy}`, {
      requestId,
      cause,
    });
  }
}

/** A call that spent all of its time waiting for a connection is known not to have been done. */
function onTimeout(call: Call & { giveUp(reason: GiveUpReason): void }): void {
  const onlyWaited = !call.reachedServer && (call.lastFault?.reason ?? 'pool') === 'pool';
  call.giveUp(onlyWaited ? 'overloaded' : 'timeout');
}
