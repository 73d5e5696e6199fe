// Saves a request in session storage, separately for each account that uses the tab.
import { SIGNED_OUT_SCOPE } from './form-state';
import { INITIAL_REQUEST, isOutcomeKnown, isPhase, type TrackedRequest } from './state-machine';

type SavedRequest = TrackedRequest & { reloadedAt?: number };
type RequestsByScope = Partial<Record<string, SavedRequest>>;

/** The key that is used until the server has reported the scope. */
const UNKNOWN_SCOPE = 'unnamed';

/** A page from before a deploy cannot query the scope. Within this time of its reload, the user is the same. */
const RELOAD_WINDOW_MS = 30_000;

const getStorageKey = (name: string): string => `orderonce:v1:${name}`;

/** Used when session storage is blocked or full. The id then lasts until the page is unloaded. */
const memoryStorage = new Map<string, string>();

function readRequests(name: string): RequestsByScope {
  try {
    const json = memoryStorage.get(name) ?? sessionStorage.getItem(getStorageKey(name)) ?? '{}';
    const entries = Object.entries<SavedRequest | null>(JSON.parse(json));
    return Object.fromEntries(entries.filter(([, request]) => isPhase(request?.phase))) as RequestsByScope;
  } catch {
    return {};
  }
}

export const hasSavedRequest = (name: string): boolean => Object.keys(readRequests(name)).length > 0;

/**
 * Returns the request of the given scope. A request whose owner is unknown is returned without its values:
 * an id is harmless under another scope, whereas losing one could cause a duplicate order.
 */
export function loadRequest(name: string, scopeHash?: string): TrackedRequest {
  const saved = readRequests(name);
  const unverified = scopeHash ? [saved[UNKNOWN_SCOPE]] : Object.values(saved);
  const requests = [
    ...unverified.map((request) => request && omitUnverifiedValues(request)),
    ...(scopeHash ? [saved[SIGNED_OUT_SCOPE], saved[scopeHash]] : []),
  ].filter((request) => request !== undefined);
  return requests.find((request) => !isOutcomeKnown(request)) ?? requests[0] ?? INITIAL_REQUEST;
}

function omitUnverifiedValues({ reloadedAt = 0, ...request }: SavedRequest): TrackedRequest {
  return Date.now() - reloadedAt < RELOAD_WINDOW_MS ? request : { ...request, values: {} };
}

export function saveRequest(name: string, scopeHash: string | undefined, request: TrackedRequest): void {
  // `loadRequest` has assigned these two entries to the current user.
  const { [UNKNOWN_SCOPE]: _unknown, [SIGNED_OUT_SCOPE]: _signedOut, ...saved } = readRequests(name);
  const isEmpty =
    !request.requestId && request.spent.length === 0 && Object.keys(request.values).length === 0;
  const reloadedAt = !scopeHash && request.phase === 'reloading' ? Date.now() : undefined;
  const json = JSON.stringify({
    ...saved,
    [scopeHash ?? UNKNOWN_SCOPE]: isEmpty ? undefined : { ...request, result: undefined, reloadedAt },
  });
  try {
    sessionStorage.setItem(getStorageKey(name), json);
    memoryStorage.delete(name);
  } catch {
    memoryStorage.set(name, json);
  }
}

/** Moves a request that was saved without a scope to `scopeHash`, unless it has been overwritten since. */
export function assignScope(name: string, scopeHash: string, request: TrackedRequest): void {
  const savedJson = JSON.stringify(readRequests(name)[UNKNOWN_SCOPE]);
  if (savedJson === JSON.stringify({ ...request, result: undefined })) saveRequest(name, scopeHash, request);
}
