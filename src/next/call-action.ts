import { createFormState, type FormState } from '../client/form-state';
import { withBufferedResponse } from './buffer-response';
import { HOOK_FIELD, type AnyAction } from './protocol';

const SCOPE_QUERY_TIMEOUT_MS = 10_000;

/** Returns the action's result, or `deployed` if the server no longer recognizes the action. */
export async function callAction(
  action: AnyAction,
  { input = null, data, timeoutMs }: { input?: unknown; data: FormData; timeoutMs: number },
): Promise<FormState | 'deployed'> {
  // The timeout of the fetch is not enough: the call may be queued behind another action of the page.
  const signal = AbortSignal.timeout(timeoutMs);
  const timeout = new Promise<never>((_, reject) =>
    signal.addEventListener('abort', () => reject(signal.reason)),
  );
  function sendFields(fields: FormData): Promise<FormState | undefined> {
    fields.set(HOOK_FIELD, String(timeoutMs));
    return Promise.race([withBufferedResponse(() => action(input, fields)), timeout]);
  }
  try {
    const result = await sendFields(data);
    if (result) return result;
    // Next.js 15.0 returns undefined for an unrecognized action, and also for an external redirect, which a
    // reload would cancel. Only in the first case does a scope query return undefined too.
    return (await sendFields(new FormData())) ? createFormState({ status: 'unknown' }) : 'deployed';
  } catch (error) {
    // Compares the name, since `unstable_isUnrecognizedActionError` is not in every supported version.
    if (error instanceof Error && error.name === 'UnrecognizedActionError') return 'deployed';
    throw error;
  }
}

const scopeQueries = new WeakMap<AnyAction, Promise<string | undefined>>();

/** Returns the hash of the action's `scope`, or undefined on failure. Concurrent callers share one request. */
export function fetchScopeHash(action: AnyAction): Promise<string | undefined> {
  const query =
    scopeQueries.get(action) ??
    callAction(action, { data: new FormData(), timeoutMs: SCOPE_QUERY_TIMEOUT_MS })
      .then(
        (state) => (state === 'deployed' ? undefined : state.scopeHash),
        () => undefined,
      )
      .finally(() => scopeQueries.delete(action));
  scopeQueries.set(action, query);
  return query;
}
