import { inspect } from 'node:util';

/** The length of the `lastError` columns. */
const MAX_LENGTH = 1000;
const MAX_ERROR_COUNT = 6;

/** Formats what was thrown and its chain of causes as a string that every database can store in `lastError`. */
export function formatError(thrown: unknown): string {
  const messages: string[] = [];
  // A Set iterates over the items that are added meanwhile, and ends a circular chain.
  const errors = new Set([thrown]);
  try {
    for (const error of errors) {
      if (messages.length === MAX_ERROR_COUNT) break;
      messages.push(formatMessage(error));
      // Node reports a refused connection to a host with several addresses as an AggregateError with no message.
      const { cause, errors: aggregated } = Object(error);
      if (Array.isArray(aggregated) && aggregated.length > 0) errors.add(aggregated[0]);
      if (cause !== undefined && cause !== null) errors.add(cause);
    }
  } catch {
    messages.push('A thrown value that cannot be read.');
  }
  return joinWithinLimit(messages).toWellFormed().replaceAll('\0', '');
}

function formatMessage(error: unknown): string {
  const { message, name, code } = Object(error);
  if (typeof message !== 'string') return inspect(error);
  const text = message || String(name);
  return typeof code === 'string' && !text.includes(code) ? `${text} (${code})` : text;
}

/** Truncates the longest messages first, so that a long outer message does not displace the root cause. */
function joinWithinLimit(messages: string[]): string {
  const separator = '\nCaused by: ';
  let remainingLength = MAX_LENGTH - separator.length * (messages.length - 1);
  let maxLength = 0;
  for (const [index, { length }] of messages.toSorted((a, b) => a.length - b.length).entries()) {
    maxLength = Math.min(length, Math.floor(remainingLength / (messages.length - index)));
    remainingLength -= maxLength;
    if (maxLength < length) break;
  }
  return messages.map((message) => message.slice(0, maxLength)).join(separator);
}
