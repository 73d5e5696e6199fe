import { useRouter } from 'next/navigation';
import { useEffect, useRef, useState, useTransition } from 'react';
import { guardLastClick, trackClicks } from '../client/double-click';
import { createFormState, type FormState, type FormValues } from '../client/form-state';
import { DEFAULT_TIMEOUT_MS, validateOptions } from '../client/options';
import { INITIAL_REQUEST, type TrackedRequest } from '../client/state-machine';
import { ActionSession, type Submission } from './action-session';
import type { AnyAction } from './protocol';

/** The options of `useOnceForm` and `useOnceAction`. */
export interface OnceFormOptions {
  /** The request's key in session storage. Use one name for each purpose, such as `cancel:${order.id}`. */
  name: string;
  /** The first id to use, derived from a cart or an order. It must not be random. */
  requestId?: string;
  /** A string that changes with the cart. A changed cart is a new request, once the last outcome is known. */
  cart?: string;
  /** True if nothing is left to submit, as for an order that has shipped. It clears the `unknown` status. */
  obsolete?: boolean;
  /** How long a submit may take before its status is `unknown`. Default 30,000. */
  timeoutMs?: number;
}

interface SessionControls {
  /** Undefined until the session's first change. */
  request: TrackedRequest | undefined;
  /** Is incremented when the fields must be set to `request.values`. */
  refillCount: number;
  submit: (submission: Submission) => Promise<FormState>;
  edit: (values: FormValues, dirtyValues?: FormValues) => void;
  reset: () => void;
}

/** Runs one `ActionSession` for each visit to the page. `postedState` is the result of a submit before hydration. */
export function useActionSession(
  hookName: string,
  action: AnyAction,
  { name, requestId: pageId, cart, obsolete = false, timeoutMs = DEFAULT_TIMEOUT_MS }: OnceFormOptions,
  postedState?: FormState,
): SessionControls {
  validateOptions(hookName, name, timeoutMs);
  const [, startTransition] = useTransition();
  const router = useRouter();
  const [{ request, refillCount }, setSnapshot] = useState<{ request?: TrackedRequest; refillCount: number }>(
    {
      refillCount: 0,
    },
  );
  const sessionRef = useRef<ActionSession>(undefined);

  // A visit also ends when the router hides the page, or the browser puts it in the back/forward cache.
  useEffect(() => {
    const handleChange = (next: TrackedRequest, shouldRefill: boolean): void =>
      setSnapshot((previous) => ({
        request: next,
        refillCount: previous.refillCount + Number(shouldRefill),
      }));
    function startSession(): void {
      const isFirstVisit = !sessionRef.current;
      sessionRef.current = new ActionSession(name, handleChange);
      sessionRef.current.start(action, cart, isFirstVisit ? postedState : undefined);
    }
    function endSession(): void {
      const session = sessionRef.current!;
      session.end();
      if (session.request !== INITIAL_REQUEST)
        handleChange(INITIAL_REQUEST, !postedState || session.request.result !== postedState);
      // Not earlier: while the server is down, a refresh would replace the form with an error page.
      if (session.hasLostResponse) router.refresh();
    }
    function handlePageShow(event: PageTransitionEvent): void {
      if (!event.persisted) return;
      endSession();
      startSession();
    }
    trackClicks();
    startSession();
    addEventListener('pageshow', handlePageShow);
    return () => {
      removeEventListener('pageshow', handlePageShow);
      endSession();
    };
    // Only a different name is a different request. The other values are read when the visit starts.
    // oxlint-disable-next-line react-hooks/exhaustive-deps
  }, [name]);

  useEffect(() => {
    const session = sessionRef.current!;
    if (obsolete) session.dispatch({ type: 'obsolete' });
    if (session.request.requestId && session.request.cart !== cart)
      session.dispatch({ type: 'cart_changed' });
  }, [request, cart, obsolete]);

  return {
    request,
    refillCount,
    async submit(submission) {
      // A child's effect runs before the effect that starts the session.
      if (!sessionRef.current) await undefined;
      guardLastClick();
      // Started outside the transition, which would defer the `pending` state.
      const result = sessionRef.current!.submit(action, submission, { pageId, cart, timeoutMs });
      // Next.js handles a navigation error only if it is thrown in a transition.
      startTransition(async () => void (await result));
      return result.catch(() => createFormState({ status: 'redirected' }));
    },
    edit: (values, dirtyValues) => sessionRef.current?.edit(action, values, dirtyValues),
    reset() {
      guardLastClick();
      sessionRef.current?.dispatch({ type: 'reset', pageId });
    },
  };
}
