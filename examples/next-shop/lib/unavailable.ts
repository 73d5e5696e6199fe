import { isOrderOnceError, type OrderOnceError } from 'orderonce';

export const isUnavailableError = (error: unknown): error is OrderOnceError =>
  isOrderOnceError(error) && (error.code === 'outcome_unknown' || error.code === 'overloaded');

/** For a page's `catch`. The page must render the outage itself, because app/error.tsx needs JavaScript. */
export function ignoreUnavailable(error: unknown): undefined {
  if (!isUnavailableError(error)) throw error;
  console.error(error);
}
