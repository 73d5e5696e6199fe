import { clearTimeout, setImmediate, setTimeout } from 'node:timers';

/** Defers `onTimeout` past the poll phase, so that a response that arrived while the event loop was blocked is read first. */
export const setResponseTimeout = (timeoutMs: number, onTimeout: () => void): NodeJS.Timeout =>
  setTimeout(() => setImmediate(onTimeout), timeoutMs);

/** Rejects with the result of `createError` unless `response` settles within `timeoutMs`. */
export function waitForResponse<Result>(
  response: Promise<Result>,
  timeoutMs: number,
  createError: () => Error,
): Promise<Result> {
  const timeout = Promise.withResolvers<never>();
  const timer = setResponseTimeout(timeoutMs, () => timeout.reject(createError()));
  return Promise.race([response, timeout.promise]).finally(() => clearTimeout(timer));
}
