import { z } from 'zod';
import { isOrderOnceError, OrderOnceError } from '../core/errors';
import { expectRequest, FORWARDING_HINT } from '../idempotency/expected-request';
import { callback, parseOrThrow } from '../core/validation';
import { refuse, type Refusal, type RequestRefusal, type Verdict, type AnyOutcome } from '../core/results';
import { GLOBAL_SCOPE, scope, type Scope } from '../idempotency/request';

/** The request options that a wrapper's `run` must pass to its command or `once.run`. */
export interface ScopedRequest<RequestScope = string> {
  requestId: string;
  /** A string, even if `scope` returned a number. `GLOBAL_SCOPE` is passed unchanged. */
  scope: RequestScope;
}

/** Includes `symbol` because TypeScript widens the result of `async () => GLOBAL_SCOPE`. */
export type CallerId = Scope | symbol | null | undefined;
export type ParsedScope = string | typeof GLOBAL_SCOPE;
export type MaybePromise<Value> = Value | Promise<Value>;
/** The type of `request.scope`, given the return type of `scope`. The first branch handles `any`. */
export type ScopeOf<ScopeReturn> = 0 extends 1 & Awaited<ScopeReturn>
  ? string
  : [Extract<Awaited<ScopeReturn>, symbol>] extends [never]
    ? string
    : ParsedScope;

export type OutcomeValue<Result> = Result extends { ok: true; value: infer Value } ? Value : never;
export type OutcomeRefusal<Result> = Result extends { ok: false; error: infer Refused } ? Refused : never;

/** The options common to all wrappers. They are validated at module load, not at the first request. */
export const wrapperOptionsSchema = z.strictObject({
  schema: z.custom((schema) => '~standard' in Object(schema), 'must be a zod schema'),
  scope: callback(),
  run: callback(),
  lookup: callback().optional(),
});

const scopeSchema = z.object({ scope });

/** Converts the result of a wrapper's `scope` to a string, or to undefined if signed out. 0 is a valid id. */
export function parseScope(callerId: CallerId): ParsedScope | undefined {
  if (callerId === GLOBAL_SCOPE) return GLOBAL_SCOPE;
  if (!callerId && callerId !== 0 && callerId !== 0n) return undefined;
  return parseOrThrow(scopeSchema, { scope: callerId }).scope;
}

export type OutcomeLookup<RequestScope> = (
  request: ScopedRequest<RequestScope>,
) => Promise<AnyOutcome | null>;

export interface ScopedResult {
  outcome: AnyOutcome;
  /** Set if this call did nothing because an earlier one took effect. `outcome` is the result of `lookup`. */
  applied?: { outcome: AnyOutcome | null };
}

/** Calls a wrapper's `run`, if `input` passed validation. */
export async function executeScopedRequest<Input>(
  request: ScopedRequest<ParsedScope>,
  input: Verdict<Input, Refusal>,
  run: (input: Input) => Promise<AnyOutcome>,
  lookup: OutcomeLookup<ParsedScope> | undefined,
): Promise<ScopedResult> {
  const { requestId } = request;
  const { outcome, hasReadRecord } = input.ok
    ? await runWithExpectedRequest(request, () => run(input.value))
    : { outcome: { requestId, replayed: false, ...input }, hasReadRecord: false };
  if (outcome.ok) return { outcome };
  if (isUnfinished(outcome)) return { outcome };
  if (hasTakenEffect(outcome)) return { outcome, applied: { outcome: (await lookup?.(request)) ?? null } };
  if (hasReadRecord) return { outcome };

  // A retried checkout finds an empty cart, and is refused before the idempotency record is read.
  const stored = await lookup?.(request);
  if (!stored || !hasTakenEffect(stored)) return { outcome };
  const mismatch = refuse('request_mismatch', 'An earlier request took effect.', { applied: true });
  return { outcome: { requestId, replayed: false, ...mismatch }, applied: { outcome: stored } };
}

/** Whether the id belongs to a workflow that has started and may still succeed or fail. */
const isUnfinished = (outcome: AnyOutcome): boolean =>
  !outcome.ok && outcome.error.code === 'request_mismatch' && 'unfinished' in outcome.error;

function hasTakenEffect(outcome: AnyOutcome): boolean {
  if (outcome.ok) return true;
  const error = outcome.error as RequestRefusal;
  return (error.code === 'request_mismatch' || error.code === 'request_expired') && error.applied;
}

async function runWithExpectedRequest(
  request: ScopedRequest<ParsedScope>,
  run: () => Promise<AnyOutcome | undefined>,
): Promise<{ outcome: AnyOutcome; hasReadRecord: boolean }> {
  const { requestId } = request;
  const expected = {
    requestId,
    scope: request.scope === GLOBAL_SCOPE ? '' : request.scope,
    commands: 0,
    ended: false,
  };
  const outcome = await expectRequest(expected, run).catch((error: unknown) => {
    if (!isOrderOnceError(error) || error.code !== 'overloaded') throw error;
    // `overloaded` means that nothing was written, which is true only if no command preceded the shed call.
    if (expected.commands <= (error.requestId === requestId ? 1 : 0)) throw error;
    const message = 'A later call in run was overloaded. The request may have taken effect.';
    throw new OrderOnceError('outcome_unknown', message, { requestId, cause: error });
  });
  if (outcome?.requestId === requestId) return { outcome, hasReadRecord: expected.commands > 0 };
  throw new OrderOnceError('invalid_result', FORWARDING_HINT, { requestId });
}
