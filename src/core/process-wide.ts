/**
 * One value for every copy of the library in the process. Bundlers and hot reloads make copies, and
 * a transaction that one copy began must be found by the others.
 */
export function getProcessSingleton<Value>(name: string, create: () => Value): Value {
  const values = globalThis as Record<symbol, Value | undefined>;
  return (values[Symbol.for(`orderonce.${name}`)] ??= create());
}
