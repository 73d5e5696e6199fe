import { isAscii } from 'node:buffer';
import { MIMEType } from 'node:util';
import { refuse, type Refusal, type Verdict } from '../core/results';
import { findAmbiguity } from './json-ambiguity';

/** HTTP whitespace is space and tab. `\s` also matches U+00A0, on which `MIMEType` throws. */
const JSON_TYPE = /^application\/([\w.-]+\+)?json[ \t]*(;|$)/i;
const UTF_8 = /^utf-?8$/i;
/** Some clients declare one of these charsets by default. They encode ASCII as UTF-8 does. */
const ASCII_COMPATIBLE = /^(us-ascii|iso-8859-\d+|latin-?1|windows-125\d)$/i;

type BodyRefusal = Refusal<'unsupported_media_type' | 'body_too_large' | 'invalid_json'>;

const TRUNCATED_BODY = refuse(
  'invalid_json',
  'The body was truncated. Send it again with the same Idempotency-Key.',
);

/** Reads at most `maxBytes` of JSON, and refuses an ambiguous body. An empty body is parsed as `{}`. */
export async function readJson(request: Request, maxBytes: number): Promise<Verdict<unknown, BodyRefusal>> {
  const type = request.headers.get('Content-Type') ?? '';
  // Required even with no body, to prevent CSRF: a cross-origin form cannot send this type.
  if (!JSON_TYPE.test(type)) {
    return refuse('unsupported_media_type', 'Send the header Content-Type: application/json.');
  }
  if (!/^(identity)?$/i.test(request.headers.get('Content-Encoding') ?? '')) {
    return refuse('unsupported_media_type', 'Send the body uncompressed, with no Content-Encoding.');
  }
  const contentLength = Number(request.headers.get('Content-Length'));
  const body = await readBytes(request, contentLength, maxBytes);
  if (!body.ok) return body;
  const charset = new MIMEType(type).params.get('charset')?.trim() ?? 'utf-8';
  if (!UTF_8.test(charset) && !(ASCII_COMPATIBLE.test(charset) && isAscii(body.value))) {
    return refuse('unsupported_media_type', 'Send the body in UTF-8, and name no other charset.');
  }
  // An object or array is self-delimiting, and an adapter may have reserialized it in fewer bytes.
  if (body.value.length < contentLength && !/[\]}]/.test(body.value.toString('latin1').trimEnd().slice(-1)))
    return TRUNCATED_BODY;
  return parseJson(body.value);
}

async function readBytes(
  request: Request,
  contentLength: number,
  maxBytes: number,
): Promise<Verdict<Buffer, BodyRefusal>> {
  // A consumed stream would be parsed as an empty body.
  if (request.bodyUsed || request.body?.locked) {
    throw new TypeError('The body was read before routeHandler was called. Read request.clone() instead.');
  }
  const tooLarge = refuse('body_too_large', `The body must be at most ${maxBytes} bytes.`);
  if (contentLength > maxBytes) return tooLarge;

  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  try {
    for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
      byteCount += chunk.length;
      if (byteCount > maxBytes) return tooLarge;
      chunks.push(chunk);
    }
  } catch {
    return TRUNCATED_BODY;
  }
  return { ok: true, value: Buffer.concat(chunks) };
}

function parseJson(bytes: Buffer): Verdict<unknown, BodyRefusal> {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes).trim() || '{}';
    const value: unknown = JSON.parse(text);
    const ambiguity = findAmbiguity(text);
    return ambiguity ? refuse('invalid_json', ambiguity) : { ok: true, value };
  } catch (error) {
    return refuse('invalid_json', `The body is not JSON in UTF-8: ${(error as Error).message}`);
  }
}
