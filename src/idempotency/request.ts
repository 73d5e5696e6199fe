import { hash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { RecordKey } from './table';
import { checkExpectedRequest } from './expected-request';
import { exactKey, findKeyProblem, refuseInput, requestId, signal } from '../core/validation';
import type { InvalidInput, Outcome, Verdict } from '../core/results';

/** The `scope` of a request that belongs to no tenant. It is stored like an omitted scope, but is accepted with `onBegin`. */
export const GLOBAL_SCOPE: unique symbol = Symbol.for('orderonce.globalScope');

/** A user's or a tenant's id. `42`, `42n` and `'42'` are the same scope. */
export type Scope = string | number | bigint | typeof GLOBAL_SCOPE;

export interface RequestOptions {
  /** Names this request across retries. Without one, only this call's own retries are covered. */
  requestId?: string;
  /** The tenant or user, from the server's session. It separates ids; it is not authorization. */
  scope?: Scope;
  /** Ends the call with `outcome_unknown`. The request may still commit. */
  signal?: AbortSignal;
  /** With `false`, a refusal is not stored, so the id can be used again. For ids that cannot be changed. */
  storeRefusal?: boolean;
}

/** A scope as it is stored. A number that may have been rounded stays one, and is refused: two users could share it. */
export const normalizeScope = (given: unknown): unknown =>
  typeof given === 'bigint' || Number.isSafeInteger(given) ? String(given) : given;

// A scope that is present must be real: `session?.userId` must not put a user in the global scope.
export const scope = z
  .unknown()
  .transform((given, context): string => {
    if (given === GLOBAL_SCOPE) return '';
    const value = normalizeScope(given);
    const message =
      typeof value === 'string' ? findKeyProblem(value) : 'must be a string, a safe integer or a bigint';
    if (message) context.issues.push({ code: 'custom', message, input: given });
    return value as string;
  })
  .exactOptional();

/** With `onBegin` each caller has a tenant, and an id with no scope would replay one tenant's result to another. */
export function checkScope<Options extends { requestId?: string; scope?: string }>(
  { onBegin }: { onBegin?: unknown },
  parsed: Verdict<Options, InvalidInput>,
): Verdict<Options, InvalidInput> {
  if (!onBegin || !parsed.ok || parsed.value.requestId === undefined || parsed.value.scope !== undefined)
    return parsed;
  const message =
    "is required with onBegin. Pass the tenant's id, or GLOBAL_SCOPE if the request has no tenant";
  return refuseInput([{ path: ['scope'], message }]);
}

export const operationName = exactKey.refine(
  (name) => !name.startsWith('shop.'),
  "must not start with 'shop.', which is reserved",
);

export const requestOptions = z.strictObject({
  requestId: requestId.optional(),
  scope,
  signal: signal.optional(),
  storeRefusal: z.boolean().optional(),
});

/** A validated request. Its id is fixed here, before the first attempt. */
export interface Request {
  id: RecordKey;
  hash: string;
  storeRefusal: boolean;
}

export function createRequest(
  operation: string,
  canonicalInput: string,
  options: z.output<typeof requestOptions>,
): Request {
  checkExpectedRequest(operation, options);
  // randomUUID() gives a rope of twenty pieces, ten times the size of the flat string that this makes.
  const id = options.requestId ?? randomUUID().toLowerCase();
  return {
    id: { requestId: id, operation, scope: options.scope ?? '' },
    // Stored hashes outlive releases: what goes into 'v1' must never change.
    hash: `v1:${hash('sha256', canonicalInput)}`,
    storeRefusal: options.storeRefusal ?? true,
  };
}

/** The outcome of a request that failed validation. Its `requestId` is empty if it had no valid one. */
export function createInvalidOutcome(error: InvalidInput, options: unknown): Outcome<never, InvalidInput> {
  const given = requestId.safeParse(Object(options).requestId);
  return { requestId: given.data ?? '', replayed: false, ok: false, error };
}
