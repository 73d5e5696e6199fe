export type Around = (request: { requestId: string; scope: string }, run: () => Promise<void>) => unknown;

/** Runs `work` once, inside the application's `around`. Its error is thrown even if `around` catches it or does not wait. */
export async function runAround(
  around: Around | undefined,
  { requestId, scope }: { requestId: string; scope: string },
  work: () => unknown,
): Promise<void> {
  if (!around) return void (await work());
  let result: Promise<void> | undefined;
  await around({ requestId, scope }, () => {
    result ??= Promise.try(work).then(() => {});
    result.catch(() => {});
    return result;
  });
  if (!result) throw new Error('`around` returned without calling run.');
  await result;
}
