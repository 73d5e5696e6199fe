/** Matches, in valid JSON, a string (with its colon if it is a key), a number or a bracket. */
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|(-?\d[\d.eE+-]*)|[[\]{}]/g;
/** Schema validation is recursive, so a deeper body could overflow the stack. */
const MAX_DEPTH = 256;

const truncateText = (text: string): string =>
  text.length > 40 ? `${text.slice(0, 40).toWellFormed()}...` : text;

/** Describes the first part of valid JSON that `JSON.parse` or a schema would silently drop or change. */
export function findAmbiguity(json: string): string | undefined {
  const keyStack: Set<string>[] = [];
  for (const [token, string, colon, number] of json.matchAll(TOKEN)) {
    if (number) {
      if (!isExactNumber(number))
        return `The number ${truncateText(number)} cannot be read exactly. Send it as a string.`;
    } else if (colon) {
      const key: string = JSON.parse(string!);
      // zod drops it, and Object.assign would set the prototype.
      if (key === '__proto__') return 'The body must not have the key "__proto__".';
      if (keyStack.at(-1)!.has(key)) return `The key ${truncateText(string!)} appears twice in one object.`;
      keyStack.at(-1)!.add(key);
    } else if (token === '{' || token === '[') {
      if (keyStack.push(new Set()) > MAX_DEPTH)
        return `The body must not be nested past ${MAX_DEPTH} levels.`;
    } else if (!string) {
      keyStack.pop();
    }
  }
  return undefined;
}

/** Whether the literal keeps its significant digits through parsing and serialization. */
function isExactNumber(literal: string): boolean {
  const value = Number(literal);
  // Without an exponent it is an id or a count, and above 2^53 adjacent integers parse to the same double.
  const limit = /e/i.test(literal) ? Number.MAX_VALUE : Number.MAX_SAFE_INTEGER;
  return Math.abs(value) <= limit && getSignificantDigits(literal) === getSignificantDigits(String(value));
}

const getSignificantDigits = (literal: string): string | undefined =>
  /[1-9](\d*[1-9])?/.exec(literal.replace(/\.|e.*/gi, ''))?.[0];
