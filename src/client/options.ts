export const DEFAULT_TIMEOUT_MS = 30_000;

/** Validates the options that the hooks and `createOnceFetch` share. Not zod, to keep it out of the bundle. */
export function validateOptions(functionName: string, name: unknown, timeoutMs: number): void {
  if (typeof name !== 'string' || !name) {
    throw new TypeError(
      `${functionName}: name must be a non-empty string, such as "checkout". Received ${JSON.stringify(name)}.`,
    );
  }
  if (!Number.isInteger(timeoutMs) || timeoutMs < 1 || timeoutMs >= 2 ** 31)
    throw new TypeError(
      `${functionName}: timeoutMs must be an integer from 1 to 2147483647. Received ${timeoutMs}.`,
    );
}
