import { setTimeout } from 'node:timers';

/** Work that has run this long stops counting against its concurrency limit, so that it cannot block the queue behind it. */
export const SLOW_MS = 100;

export const startSlowTimer = (onSlow: () => void, delayMs = SLOW_MS): NodeJS.Timeout =>
  setTimeout(onSlow, delayMs).unref();
