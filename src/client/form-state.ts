// The state that the server returns and that forms, buttons and fetch expose.
import { USER_MESSAGES } from '../core/errors';
import type { InvalidInput, Refusal } from '../core/results';

/** The `scopeHash` of a user who is not signed in. It is a key in session storage. */
export const SIGNED_OUT_SCOPE = 'nobody';

/** Field values by name. A name that is repeated, or ends in `[]`, has an array. */
export type FormValues = Partial<Record<string, string | string[]>>;

interface CommonState {
  /** The id for the next submit. */
  requestId?: string;
  /** The values in the form, for each field's `defaultValue`. */
  values: FormValues;
  /** The validation error of each field, by its path in the schema. Empty unless `invalid`. */
  errors: Partial<Record<string, string>>;
  /** A sentence for the user, or an empty string. */
  message: string;
  /** @internal Separates the stored requests of accounts that share a tab. */
  scopeHash?: string;
  /** @internal `scope` called `redirect()`, which the hook follows with a separate call. */
  scopeRedirects?: boolean;
}

type StatusState<Value, Refused> =
  /** Not submitted; in flight; ended by a `redirect()`. */
  | { status: 'idle' | 'pending' | 'redirected' }
  | { status: 'done'; value: Value; replayed: boolean }
  /** An earlier submit with other input took effect, so this one did nothing. `value` is from `lookup`. */
  | { status: 'already_done'; value: Value | null }
  | { status: 'refused'; error: Refused; replayed: boolean }
  /** This submit ran nothing. */
  | { status: 'invalid' | 'signed_out' | 'confirm' }
  /** It may have taken effect. Submitting again returns the outcome. */
  | { status: 'unknown' };

/** Plain JSON, because a production build of Next.js masks thrown errors. */
export type FormState<Value = unknown, Refused = unknown> = CommonState & StatusState<Value, Refused>;

const DEFAULT_MESSAGES: Partial<Record<FormState['status'], string>> = {
  done: 'Done.',
  already_done: 'This form had already gone through as it was first sent. Your changes since then have not.',
  signed_out: 'Sign in, then send the form again.',
  confirm: 'Nothing has been done yet. Check the form and send it again to confirm.',
  unknown: USER_MESSAGES.outcome_unknown,
};
const REPLAYED_MESSAGE = 'This had already gone through, and was not done a second time.';
const REPLAYED_REFUSAL_MESSAGE = 'That was the result of an earlier attempt. You can try again.';
const IN_PROGRESS_MESSAGE =
  'This form had already been sent, and that is still under way. Send it again in a moment.';
const EXPIRED_MESSAGE = 'This form was out of date, and nothing was done. Send it again.';

export function createFormState<Value = never, Refused = never>(
  state: StatusState<Value, Refused> & Partial<CommonState>,
): FormState<Value, Refused> {
  const isReplay = state.status === 'done' && state.replayed;
  const message = isReplay ? REPLAYED_MESSAGE : (DEFAULT_MESSAGES[state.status] ?? '');
  return { values: {}, errors: {}, message, ...state };
}

export const isApplied = ({ status }: FormState): boolean => status === 'done' || status === 'already_done';

/** Converts a refusal to a state. The state has `nextRequestId` only if the current id can never take effect. */
export function createRefusalState(
  error: Refusal & { applied?: boolean; unfinished?: true },
  { replayed, nextRequestId }: { replayed: boolean; nextRequestId: string },
): FormState {
  if (error.code === 'invalid_input') return createInvalidState(error);
  if (error.code === 'request_mismatch' || error.code === 'request_expired') {
    if (error.unfinished) return createFormState({ status: 'unknown', message: IN_PROGRESS_MESSAGE });
    if (error.applied) return createFormState({ status: 'already_done', value: null });
  }
  // The user must resubmit: running it now would let a delayed duplicate turn a refusal into an order.
  if (error.code === 'request_mismatch')
    return createFormState({ status: 'confirm', requestId: nextRequestId });

  let { message } = error;
  // The messages of these two mention request ids, which a user never sees.
  if (error.code === 'request_abandoned' || error.code === 'request_expired') message = EXPIRED_MESSAGE;
  // The cause of a stored refusal may be gone, as after a restock.
  else if (replayed) message += ` ${REPLAYED_REFUSAL_MESSAGE}`;
  return createFormState({ status: 'refused', error, replayed, message, requestId: nextRequestId });
}

/** `issues` is optional because a `once.run` callback may refuse with `invalid_input` and no issues. */
export function createInvalidState({
  message,
  issues = [],
}: Pick<Refusal, 'message'> & Partial<Pick<InvalidInput, 'issues'>>): FormState {
  // Reversed, so that each field keeps its first error.
  const errors = Object.fromEntries(
    issues.toReversed().map((issue) => [issue.path.join('.'), issue.message]),
  );
  // A full sentence was written for the user. A fragment needs its field's name, which `message` includes.
  const sentences = [...new Set(issues.map((issue) => issue.message))];
  const hasOnlySentences = sentences.length > 0 && sentences.every((sentence) => /[.!?。]$/.test(sentence));
  return createFormState({
    status: 'invalid',
    message: hasOnlySentences ? sentences.join(' ') : message,
    errors,
  });
}
