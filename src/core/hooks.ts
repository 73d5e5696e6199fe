/** Calls a hook of the application's that only observes. A broken logger must not turn a committed order into an error. */
export function callHook<Args extends unknown[]>(
  hook: ((...args: Args) => unknown) | undefined,
  ...args: Args
): void {
  if (hook) Promise.try(hook, ...args).catch(() => {});
}
