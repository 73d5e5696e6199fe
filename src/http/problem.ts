import { STATUS_CODES } from 'node:http';
import type { Refusal } from '../core/results';
import { toJsonValue } from '../core/serialization';

/** Not 409, which tells a client of the Idempotency-Key draft to resend the request unchanged. */
const DEFAULT_REFUSAL_STATUS = 422;

const STATUSES = {
  missing_key: 400,
  invalid_key: 400,
  invalid_json: 400,
  invalid_input: 400,
  signed_out: 401,
  order_not_found: 404,
  request_expired: 410,
  request_abandoned: 410,
  body_too_large: 413,
  unsupported_media_type: 415,
  outcome_unknown: 503,
  overloaded: 503,
};

/** Rewords the refusals that mention `requestId`, which an HTTP client sends as `Idempotency-Key`. */
function getHttpMessage({
  code,
  message,
  applied,
  unfinished,
}: Refusal & { applied?: boolean; unfinished?: true }): string {
  if (code === 'request_abandoned')
    return 'This request was abandoned and will never run. Use a new Idempotency-Key.';
  if (code !== 'request_mismatch') return message;
  if (unfinished)
    return 'An earlier request with this Idempotency-Key and other input is in progress. Nothing more was done.';
  return applied
    ? 'An earlier request with this Idempotency-Key and other input took effect. Nothing more was done.'
    : 'An earlier request with this Idempotency-Key and other input was refused. Use a new Idempotency-Key.';
}

/** Returns a function that serializes a refusal as an RFC 9457 problem response. */
export function createProblemWriter(
  challenge: string,
  overrides: Record<string, number> = {},
): (error: Refusal, requestId?: string, headers?: Headers) => Response {
  const statuses = new Map(Object.entries({ ...STATUSES, ...overrides }));
  return (refusal, requestId, headers = new Headers()) => {
    const error = toJsonValue({ ...refusal, message: getHttpMessage(refusal) });
    const { code, message } = error;
    const status = statuses.get(code) ?? DEFAULT_REFUSAL_STATUS;
    headers.set('Content-Type', 'application/problem+json');
    if (status === 401) headers.set('WWW-Authenticate', challenge);
    // The refusal is nested under `error`, since it may have its own `status` property.
    const problem = { title: STATUS_CODES[status], status, detail: message, code, requestId, error };
    return Response.json(problem, { status, headers });
  };
}
