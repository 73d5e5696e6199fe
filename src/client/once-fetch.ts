import { uuidv4 } from 'uuidv7';
import type { Refusal } from '../core/results';
import { guardLastClick, trackClicks } from './double-click';
import { createFormState, type FormState } from './form-state';
import { parseResponse } from './http-response';
import { DEFAULT_TIMEOUT_MS, validateOptions } from './options';
import { SingleFlight } from './single-flight';
import {
  applyEvent,
  clearReplayed,
  createResultEvent,
  getFormState,
  type RequestEvent,
  type TrackedRequest,
} from './state-machine';
import { loadRequest, saveRequest } from './storage';

export interface OnceFetchOptions {
  /** The request's key in session storage. Use one name for each purpose, such as `cancel:${order.id}`. */
  name: string;
  /** How long a request may take before its status is `unknown`. Default 30,000. */
  timeoutMs?: number;
}

export type OnceFetchState<Value = unknown, Refused = Refusal> = FormState<Value, Refused> & {
  /** The response, with its body unread. Undefined if no complete response arrived. */
  response?: Response;
};

export interface OnceFetch<Value = unknown, Refused = Refusal> {
  /** The current state. After a reload it is `unknown` if an earlier request may have taken effect. */
  readonly state: FormState<Value, Refused>;
  /** Calls `fetch` with an `Idempotency-Key` header. A network error resolves with the status `unknown`. */
  send: (url: string | URL, init?: RequestInit) => Promise<OnceFetchState<Value, Refused>>;
  /** Starts a new request. It has no effect while one is in flight. */
  reset: () => void;
}

/** One session for each name and page, so that calling `createOnceFetch` in a click handler keeps the id. */
const pageSessions = new Map<string, FetchSession>();

/**
 * Sends one logical request with `fetch`, reusing its id until `reset()`, a refusal, or a page load after a success.
 *
 * @example
 * const request = createOnceFetch({ name: 'checkout' });
 * const state = await request.send('/api/orders', { method: 'POST', body: JSON.stringify(cart) });
 */
export function createOnceFetch<Value = unknown, Refused = Refusal>({
  name,
  timeoutMs = DEFAULT_TIMEOUT_MS,
}: OnceFetchOptions): OnceFetch<Value, Refused> {
  validateOptions('createOnceFetch', name, timeoutMs);
  const session = pageSessions.get(name) ?? new FetchSession(name);
  if (typeof document !== 'undefined') pageSessions.set(name, session);
  trackClicks();
  return {
    get state() {
      return getFormState(session.request) as FormState<Value, Refused>;
    },
    send: (url, init = {}) => session.send(url, init, timeoutMs) as Promise<OnceFetchState<Value, Refused>>,
    reset() {
      guardLastClick();
      session.dispatch({ type: 'reset' });
    },
  };
}

class FetchSession {
  request: TrackedRequest;
  private readonly singleFlight = new SingleFlight<OnceFetchState<unknown, unknown>>();

  constructor(private readonly name: string) {
    this.request = applyEvent(loadRequest(name), { type: 'returned' });
    // A page that is restored from the back/forward cache is a new visit too.
    globalThis.addEventListener?.('pageshow', ({ persisted }) => {
      if (persisted && !this.singleFlight.isRunning)
        this.request = applyEvent(loadRequest(name), { type: 'returned' });
    });
  }

  dispatch(event: RequestEvent): void {
    this.request = applyEvent(this.request, event);
    saveRequest(this.name, undefined, this.request);
  }

  async send(
    url: string | URL,
    init: RequestInit,
    timeoutMs: number,
  ): Promise<OnceFetchState<unknown, unknown>> {
    const headers = new Headers(init.headers);
    if (headers.has('Idempotency-Key'))
      throw new TypeError('createOnceFetch sets the Idempotency-Key header. Remove it from init.headers.');
    // fetch would send text/plain, which routeHandler rejects.
    if (!headers.has('Content-Type') && typeof (init.body ?? '') === 'string')
      headers.set('Content-Type', 'application/json');
    // Invalid arguments throw here, where they cannot be mistaken for a network error.
    const requestInit = { method: 'POST', ...init, headers };
    const { method, url: absoluteUrl } = new Request(url, requestInit);

    guardLastClick();
    const state: OnceFetchState<unknown, unknown> = await this.singleFlight.run(
      `${method} ${absoluteUrl} ${init.body}`,
      () => this.submit(url, requestInit, timeoutMs),
    );
    // Concurrent callers share the state, and each may read the body.
    return { ...state, response: state.response?.clone() };
  }

  private async submit(
    url: string | URL,
    init: RequestInit & { headers: Headers },
    timeoutMs: number,
  ): Promise<OnceFetchState<unknown, unknown>> {
    // Not crypto.randomUUID, which is unavailable on a page that is served over plain HTTP.
    const newId = uuidv4();
    this.dispatch({ type: 'submit', values: {}, newId });
    const requestId = this.request.requestId!;
    init.headers.set('Idempotency-Key', requestId);

    let result: OnceFetchState<unknown, unknown>;
    try {
      const timeout = AbortSignal.timeout(timeoutMs);
      const signal = init.signal ? AbortSignal.any([init.signal, timeout]) : timeout;
      const response = await fetch(url, { ...init, signal });
      const state = await parseResponse(response, requestId);
      result = { ...(requestId === newId ? clearReplayed(state) : state), response };
    } catch {
      result = createFormState({ status: 'unknown' });
    }
    const { response, ...state } = result;
    this.dispatch(createResultEvent(state));
    return { ...getFormState(this.request), response };
  }
}
