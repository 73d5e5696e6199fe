// One listener for each signal, however many calls share it: Node warns at eleven, and searches
// the whole list at each addition.
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** Returns the function that stops listening. */
export function addAbortListener(signal: AbortSignal, listener: () => void): () => void {
  const signalListeners = listeners.getOrInsertComputed(signal, () => {
    signal.addEventListener('abort', notifyListeners, { once: true });
    return new Set();
  });
  signalListeners.add(listener);
  return () => signalListeners.delete(listener);
}

function notifyListeners(this: AbortSignal): void {
  for (const listener of listeners.get(this)!) listener();
}
