import { cookies } from 'next/headers';
import { randomUUID } from 'node:crypto';
import { createFormState, type FormState } from '../client/form-state';
import { requestId as requestIdSchema } from '../core/validation';
import { getNextRequestId, hashString } from './derived-id';
import { isNavigationError } from './is-navigation';

/** A random value for each browser. An application may set it on the first page view. */
const SEED_COOKIE = 'orderonce';
/** For each of the latest forms, its id and whether that request has finished. */
const FORMS_COOKIE = 'orderonce-forms';
const MAX_FORMS = 10;
const COOKIE_ATTRIBUTES = { httpOnly: true, sameSite: 'lax' } as const;

const REPEAT_MESSAGE =
  'You have sent this form before, so nothing was done this time. Send it again only if you want it done once more.';

/**
 * Keeps a form's id in a cookie, for a browser without JavaScript. The page cannot hold it: Back reloads the page,
 * and a cached page is shared between users. Each id is derived from the cookies that the browser sent, so if a
 * response and its Set-Cookie header are lost, the retry gets the same id.
 */
export async function withIdCookie(
  { name, scope, submittedId }: { name: string; scope: string; submittedId: string | undefined },
  submit: (requestId: string | undefined) => Promise<FormState>,
): Promise<FormState> {
  const cookieStore = await cookies();
  const existingSeed = cookieStore.get(SEED_COOKIE)?.value;
  const seed = existingSeed || randomUUID();
  if (!existingSeed) cookieStore.set(SEED_COOKIE, seed, COOKIE_ATTRIBUTES);

  const firstId = hashString(JSON.stringify([seed, scope, name]));
  const formKey = firstId.slice(0, 12);
  const forms = new URLSearchParams(cookieStore.get(FORMS_COOKIE)?.value);
  const [, stage, cookieId] = /^(open|finished)\.(.+)$/.exec(forms.get(formKey) ?? '') ?? [];
  const requestId = submittedId ?? requestIdSchema.safeParse(cookieId).data ?? firstId;

  function saveId(id: string, nextStage: 'open' | 'finished'): void {
    forms.delete(formKey);
    forms.append(formKey, `${nextStage}.${id}`);
    cookieStore.set(
      FORMS_COOKIE,
      String(new URLSearchParams([...forms].slice(-MAX_FORMS))),
      COOKIE_ATTRIBUTES,
    );
  }

  async function submitAndSaveId(id: string): Promise<FormState> {
    // Before the submit, so that the cookie has the id after an error too.
    if (id !== cookieId) saveId(id, 'open');
    try {
      const state = { requestId: id, ...(await submit(id)) };
      // `already_done` stays open, so that a reload of its page does not order the edited values.
      if (state.status === 'done') saveId(id, 'finished');
      else if (state.requestId !== id) saveId(state.requestId, 'open');
      return state;
    } catch (error) {
      if (isNavigationError(error)) saveId(id, 'finished');
      throw error;
    }
  }

  if (submittedId) return submitAndSaveId(submittedId);
  // A new seed would differ between the two clicks of a double click, so nothing runs under it yet.
  if (!existingSeed) return { ...(await submit(undefined)), requestId };
  if (stage !== 'finished') return submitAndSaveId(requestId);

  // The browser has received a success. The same input replays it, and other input is a new request.
  const nextId = getNextRequestId(requestId);
  try {
    const state = await submitAndSaveId(requestId);
    if (state.status !== 'already_done' && state.status !== 'invalid') return state;
  } catch (error) {
    if (!isNavigationError(error)) throw error;
    // Following the redirect would leave no way to place the same order again.
    return createFormState({ status: 'confirm', message: REPEAT_MESSAGE, requestId: nextId });
  }
  return submitAndSaveId(nextId);
}
