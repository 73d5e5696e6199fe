import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { isOrderOnceError, type OrderOnceErrorCode } from '../core/errors';
import { callback, parseOrThrow } from '../core/validation';
import { toJsonValue } from '../core/serialization';
import { formatKey, parseKey } from './idempotency-key';
import { readJson } from './json-body';
import { createProblemWriter } from './problem';
import { validateInput, type Schema } from './schema';
import type { AnyOutcome } from '../core/results';
import {
  executeScopedRequest,
  parseScope,
  wrapperOptionsSchema,
  type ScopedResult,
  type CallerId,
  type OutcomeLookup,
  type MaybePromise,
  type ParsedScope,
  type OutcomeRefusal,
  type ScopeOf,
  type ScopedRequest,
  type OutcomeValue,
} from './scoped-request';

type ScopeResult = CallerId | Response;
type DefaultRouteScopeReturn = MaybePromise<Exclude<ScopeResult, symbol>>;

type FunctionOf<Arguments extends unknown[]> = (...rest: Arguments) => void;

/** The arguments that satisfy both `run` and `scope`, either of which may declare fewer parameters. */
type CommonArguments<A extends unknown[], B extends unknown[]> =
  FunctionOf<B> extends FunctionOf<A> ? A : FunctionOf<A> extends FunctionOf<B> ? B : A & B;

export interface RouteHandlerOptions<
  Body,
  Result extends AnyOutcome,
  Rest extends unknown[],
  ScopeRest extends unknown[] = Rest,
  ScopeReturn extends MaybePromise<ScopeResult> = DefaultRouteScopeReturn,
> {
  /** Validates the JSON body. */
  schema: Schema<Body>;
  /** Returns the caller's id, from the session or token. No id results in 401; a `Response` is sent unchanged. */
  scope: (http: Request, ...rest: ScopeRest) => ScopeReturn;
  /** Calls one command or `once.run` with `request`. `rest` is the handler's remaining arguments. */
  run: (
    body: Body,
    request: ScopedRequest<ScopeOf<ScopeReturn>>,
    http: Request,
    ...rest: Rest
  ) => Promise<Result>;
  /** Returns the stored outcome for the key. Call `once.get` with the operation's name. */
  lookup?: OutcomeLookup<ScopeOf<ScopeReturn>>;
  /** The `Location` header. */
  location?: (value: OutcomeValue<Result>) => string;
  /** Responds with 400 if `Idempotency-Key` is missing. By default a key is generated. */
  requireKey?: boolean;
  /** Default 1 MiB. */
  maxBodyBytes?: number;
  /** The `WWW-Authenticate` header of a 401. Default `Bearer`. */
  challenge?: string;
  /** Overrides the HTTP status for a refusal code. */
  statuses?: { [Code in (OutcomeRefusal<Result> & { code: string })['code']]?: number };
}

const handlerOptionsSchema = wrapperOptionsSchema.extend({
  location: callback().optional(),
  requireKey: z.boolean().default(false),
  maxBodyBytes: z.int().min(1).default(1_048_576),
  challenge: z
    .string()
    .regex(/^[!-~][ -~]*$/, 'must be printable ASCII')
    .default('Bearer'),
  statuses: z.record(z.string(), z.int().min(400).max(599)).optional(),
});

const SIGNED_OUT = { code: 'signed_out', message: 'Sign in, then send the request again.' };
const MISSING_KEY = { code: 'missing_key', message: 'Send an Idempotency-Key header, such as a new UUID.' };
const RETRY_MESSAGES: Partial<Record<OrderOnceErrorCode, string>> = {
  outcome_unknown: 'The request may have taken effect. Send it again with the same Idempotency-Key.',
  overloaded: 'The server is busy, and this call did nothing. Send it again with the same Idempotency-Key.',
};

/** A Fetch API handler that runs a command once for each `Idempotency-Key` of each caller. */
export function routeHandler<
  Body,
  Result extends AnyOutcome,
  Rest extends unknown[] = [],
  ScopeRest extends unknown[] = Rest,
  ScopeReturn extends MaybePromise<ScopeResult> = DefaultRouteScopeReturn,
>(
  options: RouteHandlerOptions<Body, Result, Rest, ScopeRest, ScopeReturn>,
): (http: Request, ...rest: CommonArguments<Rest, ScopeRest>) => Promise<Response>;
export function routeHandler<Body, Result extends AnyOutcome>(
  options: RouteHandlerOptions<Body, Result, unknown[], unknown[], MaybePromise<ScopeResult>>,
): (http: Request, ...rest: unknown[]) => Promise<Response> {
  const { requireKey, maxBodyBytes, challenge, statuses } = parseOrThrow(handlerOptionsSchema, options);
  const writeProblem = createProblemWriter(challenge, statuses);

  return async (http, ...rest) => {
    // Runs first, so that a stored result is never replayed to a caller who is no longer authorized.
    const scopeResult = await options.scope(http, ...rest);
    if (isResponse(scopeResult)) return scopeResult;
    const scope = parseScope(scopeResult);
    if (!scope) return writeProblem(SIGNED_OUT);

    const header = http.headers.get('Idempotency-Key');
    if (header === null && requireKey) return writeProblem(MISSING_KEY);
    const key = parseKey(header ?? randomUUID());
    if (!key.ok) return writeProblem(key.error);
    const request: ScopedRequest<ParsedScope> = { requestId: key.value, scope };
    const headers = new Headers({ 'Idempotency-Key': formatKey(key.value) });

    const json = await readJson(http, maxBodyBytes);
    if (!json.ok) return writeProblem(json.error, key.value, headers);
    const body = await validateInput(options.schema, json.value);

    let result: ScopedResult;
    try {
      result = await executeScopedRequest(
        request,
        body,
        (input) => options.run(input, request, http, ...rest),
        options.lookup,
      );
    } catch (error) {
      const message = isOrderOnceError(error) && RETRY_MESSAGES[error.code];
      if (!message) throw error;
      headers.set('Retry-After', '1');
      return writeProblem({ code: error.code, message }, key.value, headers);
    }

    const { outcome, applied } = result;
    const appliedOutcome = applied?.outcome ?? outcome;
    const location = appliedOutcome.ok && options.location?.(appliedOutcome.value as OutcomeValue<Result>);
    // A SKU may contain characters that are invalid in a header, and the write has already committed.
    if (location) headers.set('Location', location.replace(/[^!-~]+/g, encodeURIComponent));
    if (outcome.replayed) headers.set('Idempotent-Replayed', 'true');
    if (!outcome.ok) return writeProblem(outcome.error, key.value, headers);
    return Response.json(toJsonValue(outcome.value), { status: outcome.replayed ? 200 : 201, headers });
  };
}

// Not `instanceof`, since frameworks have their own Response classes.
const isResponse = (value: ScopeResult): value is Response => 'headers' in Object(value);
