import { AsyncLocalStorage } from 'node:async_hooks';
import { getProcessSingleton } from '../core/process-wide';
import { OrderOnceError } from '../core/errors';

/** Every copy of the library in the process reads this, so its fields must keep their meaning. */
export interface ExpectedRequest {
  readonly requestId: string;
  readonly scope: string;
  /** How many commands `run` has begun, with the lookups after them. Only the first is checked. */
  commands: number;
  /** Work that `run` left running is not checked. */
  ended: boolean;
}

// A bundler may give the wrapper one copy of the library, and the shop another.
const storage = getProcessSingleton('expectedRequests', () => new AsyncLocalStorage<ExpectedRequest>());

export const FORWARDING_HINT =
  'run must pass its second argument to its first command and return that outcome, ' +
  'as in: run: (input, request) => shop.placeOrder(input, request)';

/** Runs a wrapper's `run`, in which the first command or `once.run` must be given the expected request. */
export async function expectRequest<Result>(
  expected: ExpectedRequest,
  run: () => Promise<Result>,
): Promise<Result> {
  try {
    return await storage.run(expected, run);
  } finally {
    expected.ended = true;
  }
}

/** A lookup has the request's id too. After the command, its overload must not be reported as the command's. */
export function recordLookup(): void {
  const expected = storage.getStore();
  if (expected?.commands) expected.commands++;
}

/**
 * Throws if a wrapper is waiting for another request than this. Under another id each retry would be
 * a new order, and in another scope one caller could be given another caller's result.
 */
export function checkExpectedRequest(operation: string, given: { requestId?: string; scope?: string }): void {
  const expected = storage.getStore();
  // Releasing holds takes no id, and doing it twice changes nothing.
  if (!expected || expected.ended || operation === 'shop.releaseExpired') return;
  const differingField = (['requestId', 'scope'] as const).find((field) => given[field] !== expected[field]);
  if (differingField && expected.commands === 0) {
    const message = `${operation} was not given the request's ${differingField}, so it did not run. ${FORWARDING_HINT}`;
    throw new OrderOnceError('invalid_result', message, { requestId: expected.requestId });
  }
  expected.commands++;
}
