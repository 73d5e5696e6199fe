import { requestId } from '../core/validation';
import { refuse, type Refusal, type Verdict } from '../core/results';

/** An RFC 8941 string, which is the format that the IETF draft specifies. */
const QUOTED_KEY = /^"(?:[ !#-[\]-~]|\\["\\])*"$/;
/** Excludes the comma: repeated headers are joined with one, and "a, a" must not count as a new key. */
const UNQUOTED_KEY = /^(?!")[ -+\--~]*$/;

/** Returns the request id in an `Idempotency-Key` header. `abc` and `"abc"` are the same key. */
export function parseKey(header: string): Verdict<string, Refusal<'invalid_key'>> {
  const isQuoted = QUOTED_KEY.test(header);
  if (!isQuoted && !UNQUOTED_KEY.test(header)) {
    return refuse('invalid_key', 'Idempotency-Key must be one key in printable ASCII, quoted or unquoted.');
  }
  const id = requestId.safeParse(isQuoted ? JSON.parse(header) : header);
  if (id.success) return { ok: true, value: id.data };
  return refuse('invalid_key', `Idempotency-Key ${id.error.issues[0]!.message}.`);
}

/** Returns the header value for a request id, quoted only if it would not parse otherwise. */
export const formatKey = (id: string): string => (UNQUOTED_KEY.test(id) ? id : JSON.stringify(id));
