import { randomUUID } from 'node:crypto';
import {
  createFormState,
  createInvalidState,
  createRefusalState,
  SIGNED_OUT_SCOPE,
  type FormState,
} from '../client/form-state';
import { isOrderOnceError } from '../core/errors';
import { toJsonValue, type AsJson } from '../core/serialization';
import { callback, parseOrThrow, requestId as requestIdSchema } from '../core/validation';
import { validateInput, type Schema } from '../http/schema';
import type { AnyOutcome } from '../core/results';
import {
  executeScopedRequest,
  parseScope,
  wrapperOptionsSchema,
  type CallerId,
  type OutcomeLookup,
  type MaybePromise,
  type ParsedScope,
  type OutcomeRefusal,
  type ScopeOf,
  type ScopedRequest,
  type OutcomeValue,
} from '../http/scoped-request';
import { getNextRequestId, hashString } from './derived-id';
import { withIdCookie } from './id-cookie';
import { isNavigationError } from './is-navigation';
import {
  getFormValues,
  HOOK_FIELD,
  NO_SCRIPT_FIELD,
  parseFields,
  REQUEST_ID_FIELD,
  START_AGAIN_FIELD,
  type FormAction,
  type OnceAction,
} from './protocol';

type AnyScopeReturn = MaybePromise<CallerId>;
type DefaultScopeReturn = MaybePromise<Exclude<CallerId, symbol>>;

/** The options of `formAction` and `createAction`. */
export interface FormActionOptions<
  Fields,
  Result extends AnyOutcome,
  Input = unknown,
  ScopeReturn extends AnyScopeReturn = DefaultScopeReturn,
> {
  /** Validates the input. A form's fields arrive as strings. */
  schema: Schema<Fields, Input>;
  /** Returns the user's id, from the session. No id results in `signed_out`. */
  scope: () => ScopeReturn;
  /** Calls one command or `once.run` with `request`, and returns its outcome. */
  run: (fields: Fields, request: ScopedRequest<ScopeOf<ScopeReturn>>) => Promise<Result>;
  /** Returns the stored outcome, for `already_done`. Call `once.get` with the operation's name. */
  lookup?: OutcomeLookup<ScopeOf<ScopeReturn>>;
  /** Is called with each error that the user sees as `unknown`. Default `console.error`. */
  onError?: (error: unknown) => void;
}

type AnyActionOptions<Fields> = FormActionOptions<Fields, AnyOutcome, unknown, AnyScopeReturn>;
type ActionValue<Result> = AsJson<OutcomeValue<Result>>;
/** The excluded refusals have their own statuses. */
type ActionRefusal<Result> = AsJson<
  Exclude<OutcomeRefusal<Result>, { code: 'invalid_input' | 'request_mismatch' }>
>;
type ActionState<Result> = FormState<ActionValue<Result>, ActionRefusal<Result>>;

const actionOptionsSchema = wrapperOptionsSchema.extend({ onError: callback().optional() });

/**
 * Creates a server action for `useOnceForm` or `useActionState` that takes effect once for each form.
 *
 * @example
 * export const checkout = formAction({ schema, scope: getUserId, run: placeOrder });
 */
export function formAction<
  Fields,
  Result extends AnyOutcome,
  ScopeReturn extends AnyScopeReturn = DefaultScopeReturn,
>(
  options: FormActionOptions<Fields, Result, unknown, ScopeReturn>,
): FormAction<ActionValue<Result>, ActionRefusal<Result>> {
  parseOrThrow(actionOptionsSchema, options);
  // The id is never read from the previous state, which would give a queued second click a new id.
  return async (_previousState, data) => {
    if (!(data instanceof FormData)) {
      throw new TypeError(
        'A formAction takes (previousState, formData). To pass an object, use createAction and useOnceAction.',
      );
    }
    return handleCall(options, parseFields(data), data);
  };
}

/**
 * Creates a server action for `useOnceAction`: as `formAction`, but its input is any serializable value.
 *
 * @example
 * export const checkout = createAction({ schema: z.object({ cartId: z.string() }), scope: getUserId, run });
 */
export function createAction<
  Fields,
  Result extends AnyOutcome,
  Input = unknown,
  ScopeReturn extends AnyScopeReturn = DefaultScopeReturn,
>(
  options: FormActionOptions<Fields, Result, Input, ScopeReturn>,
): OnceAction<Input, ActionValue<Result>, ActionRefusal<Result>> {
  parseOrThrow(actionOptionsSchema, options);
  return async (input, request) => {
    if (request instanceof FormData) return handleCall(options, input, request);
    if (!requestIdSchema.safeParse(request?.requestId).success) {
      throw new TypeError(
        'The action has no valid requestId. Call it through useOnceAction, or as action(input, { requestId }).',
      );
    }
    const data = new FormData();
    data.set(REQUEST_ID_FIELD, request.requestId);
    return handleCall(options, input, data);
  };
}

/** `data` holds the fields that protocol.ts defines. Only `redirect()` and `notFound()` are thrown. */
async function handleCall<Fields, Result extends AnyOutcome, ScopeReturn extends AnyScopeReturn>(
  options: FormActionOptions<Fields, Result, unknown, ScopeReturn>,
  input: unknown,
  data: FormData,
): Promise<ActionState<Result>> {
  const submittedId = requestIdSchema.safeParse(data.get(REQUEST_ID_FIELD)).data;
  let state: FormState;
  let scope: ParsedScope | undefined;
  try {
    // Runs first, so that a stored result is never replayed to a user who is no longer authorized.
    scope = parseScope(await options.scope());
    state = scope
      ? await dispatchCall(options as unknown as AnyActionOptions<Fields>, {
          input,
          data,
          submittedId,
          scope,
        })
      : createFormState({ status: 'signed_out' });
  } catch (error) {
    if (!isNavigationError(error)) state = reportError(error, options.onError);
    else if (scope || !data.has(HOOK_FIELD)) throw error;
    // The hook treats a redirect as the end of the request, which a redirect to a sign-in page is not.
    else state = createFormState({ status: 'signed_out', scopeRedirects: true });
  }
  if (scope) state.scopeHash = hashString(`visitor ${String(scope)}`);
  else if (state.status === 'signed_out') state.scopeHash = SIGNED_OUT_SCOPE;
  // A new id would override the one in the cookie, which may have taken effect.
  const requestId = state.requestId ?? submittedId ?? (data.has(NO_SCRIPT_FIELD) ? undefined : randomUUID());
  const values = data.get(START_AGAIN_FIELD) === '' ? {} : getFormValues(data);
  // React cannot serialize a Decimal.
  return { ...toJsonValue(state), requestId, values } as ActionState<Result>;
}

function reportError(error: unknown, onError: (error: unknown) => void = console.error): FormState {
  onError(error);
  // `overloaded` is `unknown` too, since an earlier submit may have taken effect.
  const isOverloaded = isOrderOnceError(error) && error.code === 'overloaded';
  return createFormState({ status: 'unknown', ...(isOverloaded && { message: error.userMessage }) });
}

interface ActionCall {
  input: unknown;
  data: FormData;
  submittedId: string | undefined;
  scope: ParsedScope;
}

async function dispatchCall<Fields>(options: AnyActionOptions<Fields>, call: ActionCall): Promise<FormState> {
  const { data, submittedId, scope } = call;
  if (data.has(HOOK_FIELD) && !data.has(REQUEST_ID_FIELD)) return createFormState({ status: 'idle' });
  if (data.has(START_AGAIN_FIELD))
    return createFormState({ status: 'idle', requestId: submittedId && getNextRequestId(submittedId) });
  const submit = (requestId: string | undefined): Promise<FormState> =>
    executeSubmit(options, call, requestId);
  const name = data.get(NO_SCRIPT_FIELD);
  return typeof name === 'string'
    ? withIdCookie({ name, scope: String(scope), submittedId }, submit)
    : submit(submittedId);
}

async function executeSubmit<Fields>(
  options: AnyActionOptions<Fields>,
  { input, scope }: ActionCall,
  requestId: string | undefined,
): Promise<FormState> {
  const fields = await validateInput(options.schema, input);
  // An id generated here would differ between the two clicks of a double click.
  if (!requestId)
    return fields.ok ? createFormState({ status: 'confirm' }) : createInvalidState(fields.error);

  const request: ScopedRequest<ParsedScope> = { requestId, scope };
  const { outcome, applied } = await executeScopedRequest(
    request,
    fields,
    (validFields) => options.run(validFields, request),
    options.lookup,
  );
  const { replayed } = outcome;
  if (outcome.ok) return createFormState({ status: 'done', value: outcome.value, replayed });
  if (applied?.outcome?.ok) return createFormState({ status: 'already_done', value: applied.outcome.value });
  return createRefusalState(outcome.error, { replayed, nextRequestId: getNextRequestId(requestId) });
}
