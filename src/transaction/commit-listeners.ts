import { getProcessSingleton } from '../core/process-wide';
import type { Change } from '../store/filter';

/**
 * Each is called with the changes of a `Store.save` once its transaction has committed, and must not throw.
 * They are process-wide, since Next.js gives `instrumentation.ts` and each route their own copies of a module.
 */
export const commitListeners = getProcessSingleton(
  'commitListeners',
  () => new Set<(changes: Change[]) => void>(),
);
