import { unstable_rethrow } from 'next/navigation';

/**
 * Whether `error` was thrown by `redirect()` or `notFound()`. An error that only has one as its `cause` is not:
 * a workflow that redirects midway throws such an `outcome_unknown`, and its request is unfinished.
 */
export function isNavigationError(error: unknown): boolean {
  try {
    unstable_rethrow(error);
    return false;
  } catch (rethrown) {
    return rethrown === error;
  }
}
