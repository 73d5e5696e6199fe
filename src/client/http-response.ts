import { uuidv4 } from 'uuidv7';
import { USER_MESSAGES } from '../core/errors';
import { createFormState, createInvalidState, createRefusalState, type FormState } from './form-state';

/** The 4xx statuses that mean "resend later". 409 is the Idempotency-Key draft's "still in progress". */
const TRANSIENT_STATUSES = [408, 409, 425, 429];
/** `routeHandler` returns these before it runs anything, so an earlier request may still have taken effect. */
const BODY_ERROR_CODES = ['invalid_json', 'body_too_large', 'unsupported_media_type'];

/** Converts the response to a request with `requestId` to a state. It rejects if the body is truncated. */
export async function parseResponse(response: Response, requestId: string): Promise<FormState> {
  const { status, headers } = response;
  const text = await response.clone().text();
  const body = text === '' ? null : parseJson(text);
  const replayed = headers.get('Idempotent-Replayed') === 'true';
  // A 200 that is not JSON comes from something else, such as a sign-in page or a captive portal.
  if (response.ok && body !== undefined) return createFormState({ status: 'done', value: body, replayed });

  // Only a body with the same id is an outcome. A gateway's 403 says nothing about an earlier attempt.
  const { requestId: responseId, error } = Object(body);
  if (responseId === requestId && typeof error?.code === 'string') {
    if (error.code === 'outcome_unknown') return createFormState({ status: 'unknown' });
    if (error.code === 'overloaded')
      return createFormState({ status: 'unknown', message: USER_MESSAGES.overloaded });
    if (BODY_ERROR_CODES.includes(error.code)) return createInvalidState(error);
    return createRefusalState(error, { replayed, nextRequestId: uuidv4() });
  }
  if (status === 401) return createFormState({ status: 'signed_out' });
  if (status < 400 || status >= 500 || TRANSIENT_STATUSES.includes(status))
    return createFormState({ status: 'unknown' });
  return createInvalidState({ message: `The request was not accepted (HTTP ${status}).` });
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
