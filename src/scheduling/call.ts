import type { Fault } from '../core/faults';

/** One call of the public API, as its attempts and the queues see it. */
export interface Call {
  /** On the clock of `performance.now()`. */
  readonly deadline: number;
  readonly timeoutMs: number;
  /** Counted from 1. */
  readonly attempt: number;
  readonly lastFault?: Fault;
  /** The caller has received a result or an error. */
  readonly isSettled: boolean;
  /** Set by the current attempt. Called if the call times out or is aborted. */
  cancelAttempt?: () => void;
  /** One of its transactions has begun. */
  reachedServer: boolean;
  /** One of its transactions has sent COMMIT. After that the call must not end as `overloaded`. */
  mayHaveCommitted: boolean;
  /** Rejects it with `overloaded`. */
  shed(): void;
}

/** A call as a queue holds it, with no promise in between: each would add to the memory of every waiting call. */
export interface QueuedCall<Result> extends Call {
  /** Runs `work` in the caller's async context. */
  runInContext(work: () => void): void;
  /** One of these two ends the current attempt. */
  succeed(result: Result): void;
  fail(error: unknown): void;
}
