import { setTimeout as delay } from 'node:timers/promises';

/** Polls `condition` until it is truthy, for server state that has no event. An error counts as false. */
export async function waitUntil(condition: () => Promise<unknown>, timeoutMs = 60_000): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  let cause: unknown;
  while (!(await condition().catch((error) => void (cause = error)))) {
    if (performance.now() > deadline)
      throw new Error(`Timed out after ${timeoutMs} ms waiting for ${condition}`, { cause });
    await delay(20);
  }
}
