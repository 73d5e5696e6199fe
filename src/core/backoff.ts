/** The delay after `failureCount` failures: between `minMs` and twice that, doubling each time up to `maxMs`. */
export function getBackoffMs(failureCount: number, minMs: number, maxMs: number): number {
  const ceilingMs = Math.min(maxMs, minMs * 2 ** failureCount);
  return Math.floor((ceilingMs * (1 + Math.random())) / 2);
}
