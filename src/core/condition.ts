import { clearTimeout, setTimeout } from 'node:timers';

/** A condition variable. Call `notify` after each change to the state that a predicate reads. */
export class Condition {
  private change?: PromiseWithResolvers<void>;

  notify(): void {
    this.change?.resolve();
    this.change = undefined;
  }

  /** Resolves when `predicate` holds, or after `timeoutMs`. */
  async waitUntil(predicate: () => boolean, timeoutMs?: number): Promise<void> {
    if (predicate()) return;
    let hasTimedOut = false;
    const onTimeout = (): void => {
      hasTimedOut = true;
      this.notify();
    };
    const timer = timeoutMs === undefined ? undefined : setTimeout(onTimeout, timeoutMs);
    const isDone = (): boolean => hasTimedOut || predicate();
    while (!isDone()) await (this.change ??= Promise.withResolvers()).promise;
    clearTimeout(timer);
  }
}
