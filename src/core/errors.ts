export type OrderOnceErrorCode =
  /** `timeoutMs` passed, the signal aborted or the attempts ran out. The request may have committed. */
  | 'outcome_unknown'
  /** The call could not start within `timeoutMs`, or too many are waiting in this process. It had no effect. */
  | 'overloaded'
  /** The tables or the generated client are missing or out of date. */
  | 'schema_mismatch'
  /** Malformed settings or query arguments. Commands return a refusal instead. */
  | 'invalid_input'
  /** A `once.run` callback produced something that cannot be stored. Nothing was committed. */
  | 'invalid_result'
  /** A command was called inside a `once.run` callback, where it would commit on its own. */
  | 'nested_command';

const BRAND = Symbol.for('orderonce.error');

/** @internal */
export const USER_MESSAGES = {
  outcome_unknown: 'We could not tell whether this went through. Send it again: it will not be done twice.',
  overloaded: 'We are very busy, and could not take this request. Send it again in a moment.',
  default: 'Something went wrong on our side. Try again later.',
};

/** An error that orderonce itself throws. Whatever the code, it is safe to send the same `requestId` again. */
export class OrderOnceError extends Error {
  override readonly name = 'OrderOnceError';
  readonly code: OrderOnceErrorCode;
  readonly requestId: string | undefined;
  /** A sentence for an end user. `message` is for logs: it can name operations, hosts and driver errors. */
  readonly userMessage: string;

  constructor(
    code: OrderOnceErrorCode,
    message: string,
    details: { requestId?: string; cause?: unknown } = {},
  ) {
    super(message, { cause: details.cause });
    this.code = code;
    this.requestId = details.requestId;
    this.userMessage = USER_MESSAGES[code === 'outcome_unknown' || code === 'overloaded' ? code : 'default'];
    Object.defineProperty(this, BRAND, { value: true });
  }
}

/** Unlike `instanceof`, this holds across bundles, hot reloads and two copies of the library. */
export function isOrderOnceError(error: unknown): error is OrderOnceError {
  return typeof error === 'object' && error !== null && BRAND in error;
}

/** For tables or models of orderonce's that are missing or out of date. @internal */
export function createSchemaMismatchError(problem: string, cause?: unknown): OrderOnceError {
  const remedy = 'Run `npx orderonce init`, `npx prisma migrate deploy` and `npx prisma generate`.';
  return new OrderOnceError('schema_mismatch', `${problem} ${remedy}`, { cause });
}

const NON_RETRYABLE_BRAND = Symbol.for('orderonce.nonRetryableError');

/**
 * Thrown from a workflow step or an outbox handler, it makes a dead letter without further attempts.
 *
 * @example
 * if (response.status === 422) throw new NonRetryableError('The provider rejected the address.');
 */
export class NonRetryableError extends Error {
  override readonly name = 'NonRetryableError';

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    Object.defineProperty(this, NON_RETRYABLE_BRAND, { value: true });
  }
}

/** @internal */
export const isNonRetryableError = (error: unknown): error is NonRetryableError =>
  NON_RETRYABLE_BRAND in Object(error);
