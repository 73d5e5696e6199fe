import { uuidv4 } from 'uuidv7';
import {
  createFormState,
  isApplied,
  SIGNED_OUT_SCOPE,
  type FormState,
  type FormValues,
} from '../client/form-state';
import { SingleFlight } from '../client/single-flight';
import {
  applyEvent,
  clearReplayed,
  createResultEvent,
  getFormState,
  INITIAL_REQUEST,
  isOutcomeKnown,
  type RequestEvent,
  type TrackedRequest,
} from '../client/state-machine';
import { assignScope, hasSavedRequest, loadRequest, saveRequest } from '../client/storage';
import { callAction, fetchScopeHash } from './call-action';
import { isNavigationError } from './is-navigation';
import { REQUEST_ID_FIELD, type AnyAction } from './protocol';

export interface Submission {
  /** The action's first argument, for `createAction`. */
  input?: unknown;
  data: FormData;
  /** The fields that may be saved. */
  values: FormValues;
}

interface SubmitOptions {
  pageId?: string;
  cart?: string;
  timeoutMs: number;
}

/** One visit to a page with an action. It dispatches the state machine's events, and saves each new state. */
export class ActionSession {
  request = INITIAL_REQUEST;
  /** A response was lost, and with it any invalidation of the router's cache. */
  hasLostResponse = false;
  private scopeHash: string | undefined;
  private isTyping = false;
  /** The fields that were changed without an event. They have priority over saved values that load later. */
  private dirtyValues: FormValues | undefined;
  /** Defined while the saved request is loading. */
  private loading: Promise<void> | undefined;
  private hasEnded = false;
  private readonly singleFlight = new SingleFlight();

  /** `shouldRefill` is true if the fields must be set to `request.values`. */
  constructor(
    private readonly name: string,
    private readonly onChange: (request: TrackedRequest, shouldRefill: boolean) => void,
  ) {}

  /** `postedState` is the result of a submit that was made before hydration. */
  start(action: AnyAction, cart?: string, postedState?: FormState): void {
    if (postedState) {
      this.scopeHash = postedState.scopeHash;
      this.setRequest(mergePostedState(this.loadSavedRequest(), postedState, cart));
    } else if (hasSavedRequest(this.name)) {
      this.loading = fetchScopeHash(action).then((scopeHash) => {
        this.scopeHash = scopeHash;
        this.loading = undefined;
        const saved = this.loadSavedRequest();
        // Refilling replaces the fields, which would interrupt a user who is typing.
        const savedValues = this.isTyping ? {} : saved.values;
        const values = { ...this.request.values, ...savedValues, ...this.dirtyValues };
        this.setRequest(applyEvent(saved, { type: 'edit', values }), Object.keys(savedValues).length > 0);
      });
    }
  }

  /** The user never sees a result that arrives after this, so its request stays in doubt. */
  end(): void {
    this.hasEnded = true;
  }

  /** `dirtyValues` is given if the fields were changed without an event: before hydration, or by the browser. */
  edit(action: AnyAction, values: FormValues, dirtyValues?: FormValues): void {
    // Queried before the submit, because the submit's response may be lost.
    if (!this.isTyping && !this.dirtyValues) void this.identifyScope(action);
    this.isTyping ||= !dirtyValues;
    this.dirtyValues = dirtyValues && { ...this.dirtyValues, ...dirtyValues };
    this.dispatch({ type: 'edit', values });
  }

  dispatch(event: RequestEvent): void {
    const next = applyEvent(this.request, event);
    if (next !== this.request) this.setRequest(next, event.type === 'reset');
  }

  /** Rejects only with a navigation error, which Next.js must handle. */
  submit(action: AnyAction, submission: Submission, options: SubmitOptions): Promise<FormState> {
    const inputKey = JSON.stringify([submission.input, submission.values], (_, value) =>
      typeof value === 'bigint' ? `${value}n` : value,
    );
    return this.singleFlight.run(inputKey, async () => {
      if (this.loading || this.scopeHash === SIGNED_OUT_SCOPE) await this.waitForSavedRequest(action);
      if (!this.hasEnded) await this.sendRequest(action, submission, options);
      return getFormState(this.request);
    });
  }

  private async waitForSavedRequest(action: AnyAction): Promise<void> {
    const showPending = (): void => this.notify({ ...this.request, phase: 'sending', result: undefined });
    showPending();
    await this.loading;
    if (this.scopeHash !== SIGNED_OUT_SCOPE || isOutcomeKnown(loadRequest(this.name))) return;
    // The user may have signed in, in another tab, to the account whose request is in doubt.
    showPending();
    const saved = loadRequest(this.name, await fetchScopeHash(action));
    if (isOutcomeKnown(this.request) && !isOutcomeKnown(saved))
      this.request = applyEvent(saved, { type: 'returned' });
  }

  private async sendRequest(
    action: AnyAction,
    { input, data, values }: Submission,
    { pageId, cart, timeoutMs }: SubmitOptions,
  ): Promise<void> {
    if (this.request.cart !== cart) this.dispatch({ type: 'cart_changed' });
    // Not crypto.randomUUID, which is unavailable on a page that is served over plain HTTP.
    const newId = uuidv4();
    this.dispatch({ type: 'submit', values, pageId, cart, newId });
    data.set(REQUEST_ID_FIELD, this.request.requestId!);

    const hadLostResponse = this.hasLostResponse;
    this.hasLostResponse = true;
    let result: FormState | 'deployed';
    try {
      result = await callAction(action, { input, data, timeoutMs });
    } catch (error) {
      const status = isNavigationError(error) ? 'redirected' : 'unknown';
      this.dispatch(createResultEvent(createFormState({ status }), cart));
      if (status === 'redirected') {
        this.hasLostResponse = hadLostResponse;
        throw error;
      }
      console.error(error);
      return void this.identifyScope(action);
    }
    if (result === 'deployed') return this.reloadPage();

    this.hasLostResponse = hadLostResponse || result.status === 'unknown';
    // Values that were entered before a session expired still belong to that account.
    if (result.scopeHash !== SIGNED_OUT_SCOPE || !this.scopeHash)
      this.scopeHash = result.scopeHash ?? this.scopeHash;
    this.dispatch(createResultEvent(result.requestId === newId ? clearReplayed(result) : result, cart));
    // This call has no id, so only `scope` runs, and its redirect is thrown.
    if (result.scopeRedirects && !this.hasEnded)
      await action(null, new FormData()).catch(rethrowNavigationError);
  }

  private reloadPage(): void {
    if (this.hasEnded) return;
    this.dispatch({ type: 'deployed' });
    location.reload();
  }

  private async identifyScope(action: AnyAction): Promise<void> {
    if (this.loading) await this.loading;
    if (this.scopeHash || this.hasEnded) return;
    const scopeHash = await fetchScopeHash(action);
    this.scopeHash ??= scopeHash;
    // Also after the session has ended: the user may have left the page right after an edit.
    if (scopeHash) assignScope(this.name, scopeHash, this.request);
  }

  private loadSavedRequest(): TrackedRequest {
    return applyEvent(loadRequest(this.name, this.scopeHash), { type: 'returned' });
  }

  private setRequest(request: TrackedRequest, shouldRefill = false): void {
    if (this.hasEnded) return;
    this.request = request;
    // Saving during the load would overwrite a request that is in doubt.
    if (!this.loading) saveRequest(this.name, this.scopeHash, request);
    this.notify(request, shouldRefill);
  }

  private notify(request: TrackedRequest, shouldRefill = false): void {
    if (!this.hasEnded) this.onChange(request, shouldRefill);
  }
}

function mergePostedState(saved: TrackedRequest, postedState: FormState, cart?: string): TrackedRequest {
  if (!isOutcomeKnown(saved) && !isApplied(postedState)) return saved;
  // The values are omitted, since only the form's elements show which of them are secret.
  const sending: TrackedRequest = { ...saved, phase: 'sending', values: {}, cart };
  const next = applyEvent(sending, createResultEvent(postedState, cart));
  return postedState.status === 'confirm' && saved.requestId && saved.cart === cart
    ? { ...next, requestId: saved.requestId }
    : next;
}

function rethrowNavigationError(error: unknown): void {
  if (isNavigationError(error)) throw error;
}
