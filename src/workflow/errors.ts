// The errors that end an execution before its function has returned.
import type { AnyOutcome } from '../core/results';

/** The request already has an outcome, or its id was used with other input. */
export class RequestCompletedError extends Error {
  constructor(readonly outcome: AnyOutcome) {
    super('The request has an outcome.');
  }
}

/** Another execution stored other results than this one has seen. The function restarts from the stored ones. */
export class ConcurrentExecutionError extends Error {
  override readonly message = 'Another execution of this request stored other results.';
}

/** The workflow is a dead letter, or must become one. `message` holds none of the application's data. */
export class DeadLetterError extends Error {
  constructor(
    message: string,
    readonly blockedStep: string | null,
  ) {
    super(message);
  }
}

export const createUnreachedStepError = (name: string): DeadLetterError =>
  new DeadLetterError(
    `The function did not reach its recorded step ${name}. Restore the code that does and call ` +
      'once.retryDeadLetter, or call once.cancelWorkflow.',
    name,
  );

export class ExpiredCallError extends DeadLetterError {
  constructor(name: string, giveUpAfterMs: number) {
    const remedy = 'Pass its result to resolve, or call once.cancelWorkflow.';
    super(`giveUpAfterMs (${giveUpAfterMs}) has passed, so the call ${name} is not made. ${remedy}`, name);
  }
}

export class AlreadyDeadError extends DeadLetterError {
  constructor(id: string) {
    super(`It is the dead letter ${id}, and no step begins until it is resolved or retried.`, null);
  }
}
