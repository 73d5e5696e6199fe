import { HOOK_FIELD } from './protocol';

let activeCallCount = 0;
let restoreFetch: () => void;

/**
 * Wraps `fetch` until `callAction` settles, so that Next.js receives the action's response complete or not at all.
 *
 * Next.js resolves an action with the first rows of the response and renders the page from the rest as it streams.
 * If the connection drops in between, the error page replaces a form that has already recorded its success, and
 * a reload offers a blank form for a second order. Next.js also runs actions one at a time and takes no signal, so
 * one that hangs blocks every retry. Its call to the global `fetch` is the only point at which a library can see
 * that response. test/e2e/forms.e2e.ts shows both failures without the wrapper; delete it when they are gone.
 */
export async function withBufferedResponse<Result>(callAction: () => Promise<Result>): Promise<Result> {
  if (activeCallCount++ === 0) restoreFetch = wrapFetch();
  try {
    return await callAction();
  } finally {
    if (--activeCallCount === 0) restoreFetch();
  }
}

function wrapFetch(): () => void {
  const originalFetch = globalThis.fetch;
  const bufferingFetch: typeof fetch = async (input, init) => {
    const fields = init?.body instanceof FormData ? [...init.body] : [];
    // React prefixes the field names of a FormData argument.
    const timeoutMs = fields.find(([name]) => name.endsWith(HOOK_FIELD))?.[1];
    if (!timeoutMs) return originalFetch(input, init);
    const response = await originalFetch(input, { ...init, signal: AbortSignal.timeout(Number(timeoutMs)) });
    await response.clone().arrayBuffer();
    return response;
  };
  globalThis.fetch = bufferingFetch;
  return () => {
    // Another library may have wrapped it in the meantime.
    if (globalThis.fetch === bufferingFetch) globalThis.fetch = originalFetch;
  };
}
