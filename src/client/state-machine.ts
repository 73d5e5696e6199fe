// The transition table for a request's id and values. It is pure: no React and no browser API.
import { createFormState, type FormState, type FormValues } from './form-state';

type Phase =
  /** Nothing has taken effect under the id. */
  | 'open'
  /** A submit is in flight: the first, or one that follows a submit that may have taken effect. */
  | 'sending'
  | 'resending'
  /** A submit may have taken effect, so only a definite result may replace the id. */
  | 'in_doubt'
  /** As `in_doubt`, while the page reloads after a deploy. */
  | 'reloading'
  /** The displayed values took effect. */
  | 'done'
  /** Earlier values took effect, and the displayed values did not. */
  | 'already_done';

/** Saved in session storage, so a tab may hold the phases and property names of an earlier release. */
export interface TrackedRequest {
  phase: Phase;
  /** Undefined until a submit assigns one. */
  requestId?: string;
  values: FormValues;
  /** The `cart` option that the id was assigned for. */
  cart?: string;
  /** The page-supplied ids that have been used. The router may render a cached page with one again. */
  spent: string[];
  /** Never saved, since it may be stale when the user returns. */
  result?: FormState;
}

/** The server's result, or `unknown` if none arrived. `cart` is the one that was submitted. */
type ResultPayload = { result: FormState; cart?: string };

interface EventPayloads extends Record<Exclude<FormState['status'], 'idle' | 'pending'>, ResultPayload> {
  /** `newId` is used if the request has no id and `pageId` is missing or used. */
  submit: { values: FormValues; cart?: string; pageId?: string; newId: string };
  edit: { values: FormValues };
  /** The server runs a newer build, which does not recognize this page's action. */
  deployed: object;
  /** The user has reloaded the page or navigated back to it. */
  returned: object;
  cart_changed: object;
  /** The page shows that there is nothing left to submit. */
  obsolete: object;
  reset: { pageId?: string };
}

export type RequestEvent = {
  [Type in keyof EventPayloads]: { type: Type } & EventPayloads[Type];
}[keyof EventPayloads];
type RequestUpdate<Payload> = (request: TrackedRequest, event: Payload) => Partial<TrackedRequest>;
type Transitions = {
  [Type in keyof EventPayloads]?: [nextPhase: Phase, ...updates: RequestUpdate<EventPayloads[Type]>[]];
};

export const INITIAL_REQUEST: TrackedRequest = { phase: 'open', values: {}, spent: [] };
const MAX_USED_PAGE_IDS = 50;
const RELOADED_MESSAGE =
  'This page was out of date, and has been reloaded. Send the form again: it will not be done twice.';

const markPageIdUsed: RequestUpdate<{ pageId?: string }> = ({ spent }, { pageId }) =>
  pageId && !spent.includes(pageId) ? { spent: [...spent, pageId].slice(-MAX_USED_PAGE_IDS) } : {};
// `pageId` has priority over `newId`: a click just before hydration may already be in flight with it.
const assignId: RequestUpdate<EventPayloads['submit']> = ({ requestId, spent }, { pageId, newId, cart }) => ({
  requestId: requestId ?? (pageId && !spent.includes(pageId) ? pageId : newId),
  cart,
});
const setValues: RequestUpdate<{ values: FormValues }> = (_, { values }) => ({ values });
const setResult: RequestUpdate<ResultPayload> = (request, { result }) => ({
  result,
  requestId: result.requestId ?? request.requestId,
});
/** A replayed success is for an earlier cart, so the submitted cart has not been ordered. */
const setCart: RequestUpdate<ResultPayload> = (_, { result, cart }) =>
  result.status === 'done' && result.replayed ? {} : { cart };
const setUnknown: RequestUpdate<object> = () => ({ result: createFormState({ status: 'unknown' }) });
const setReloaded: RequestUpdate<object> = () => ({
  result: createFormState({ status: 'unknown', message: RELOADED_MESSAGE }),
});
const clearResult: RequestUpdate<object> = () => ({ result: undefined });
const clearValues: RequestUpdate<object> = () => ({ values: {} });
const clearId: RequestUpdate<object> = () => ({ requestId: undefined, cart: undefined });
/** One cart is one request, however often its page is opened. */
const clearIdUnlessCart: RequestUpdate<object> = ({ cart }) =>
  cart === undefined ? { requestId: undefined } : {};

const IN_FLIGHT: Transitions = {
  done: ['done', setResult, setCart],
  already_done: ['already_done', setResult],
  redirected: ['done', setResult],
  refused: ['open', setResult, setCart],
  confirm: ['open', setResult, setCart],
  unknown: ['in_doubt', setResult],
  deployed: ['reloading'],
  returned: ['in_doubt', setUnknown],
};
const RESEND: Transitions['submit'] = ['resending', setValues, clearResult];
const RESET: Transitions['reset'] = ['open', clearId, markPageIdUsed, clearResult, clearValues];

/** For each phase and event, the next phase and the updates to apply. An unlisted event is ignored. */
const TRANSITIONS: Record<Phase, Transitions> = {
  open: {
    submit: ['sending', assignId, markPageIdUsed, setValues, clearResult],
    edit: ['open', setValues],
    returned: ['open', clearResult],
    cart_changed: ['open', clearId],
    reset: RESET,
  },
  sending: { ...IN_FLIGHT, invalid: ['open', setResult], signed_out: ['open', setResult] },
  // `invalid` and `signed_out` ran nothing, so the outcome of the earlier submit is still unknown.
  resending: { ...IN_FLIGHT, invalid: ['in_doubt', setResult], signed_out: ['in_doubt', setResult] },
  in_doubt: {
    submit: RESEND,
    edit: ['in_doubt', setValues],
    returned: ['in_doubt', setUnknown],
    obsolete: ['open', clearId, clearResult, clearValues],
    reset: RESET,
  },
  reloading: { submit: RESEND, returned: ['in_doubt', setReloaded] },
  done: {
    submit: RESEND,
    returned: ['open', clearIdUnlessCart, clearResult, clearValues],
    // The result stays, since it may be the order that emptied the cart.
    cart_changed: ['open', clearId, clearValues],
    reset: RESET,
  },
  already_done: {
    submit: RESEND,
    returned: ['open', clearIdUnlessCart, clearResult],
    cart_changed: ['open', clearId],
    reset: ['open', clearId, markPageIdUsed, clearResult],
  },
};

/** Returns the request after the event, or the same object if the event is ignored. */
export function applyEvent(request: TrackedRequest, event: RequestEvent): TrackedRequest {
  const transition = TRANSITIONS[request.phase][event.type];
  if (!transition) return request;
  const [phase, ...updates] = transition as [Phase, ...RequestUpdate<RequestEvent>[]];
  return updates.reduce((next, update) => ({ ...next, ...update(next, event) }), { ...request, phase });
}

export function createResultEvent(result: FormState, cart?: string): RequestEvent {
  const { status } = result;
  return { type: status === 'idle' || status === 'pending' ? 'unknown' : status, result, cart };
}

/** Use for the first submit of a random id: its replay was the server's own retry, so the work is new. */
export const clearReplayed = (result: FormState): FormState =>
  result.status === 'done'
    ? createFormState({ status: 'done', value: result.value, replayed: false, scopeHash: result.scopeHash })
    : result;

export const isPhase = (value: unknown): value is Phase => Object.hasOwn(TRANSITIONS, String(value));
export const isFinished = ({ phase }: TrackedRequest): boolean =>
  phase === 'done' || phase === 'already_done';
export const isOutcomeKnown = (request: TrackedRequest): boolean =>
  request.phase === 'open' || isFinished(request);

export function getFormState({ phase, result, requestId, values }: TrackedRequest): FormState {
  const state = result ?? createFormState({ status: phase === 'open' ? 'idle' : 'pending' });
  return { ...state, requestId, values };
}
