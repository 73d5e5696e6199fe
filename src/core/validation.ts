import { z } from 'zod';
import { OrderOnceError } from './errors';
import { refuse, type InvalidInput, type Verdict } from './results';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const PROBLEMS_IN_MESSAGE = 5;

/** The longest delay of a Node timer. */
export const MAX_DELAY_MS = 2 ** 31 - 1;
export const YEAR_MS = 366 * 24 * 3_600_000;

export const isUuid = (value: string): boolean => UUID.test(value);

/** Describes why a database could not store this string unchanged, if so. */
export function findStorageProblem(value: string): string | undefined {
  if (value.includes('\0')) return 'must not contain a NUL character';
  return value.isWellFormed() ? undefined : 'must not contain half a surrogate pair';
}

function findTextProblem(value: string, maxLength: number): string | undefined {
  if (value.length > maxLength) return `must have at most ${maxLength} characters`;
  return value === '' ? 'must not be empty' : findStorageProblem(value);
}

export function findKeyProblem(value: string): string | undefined {
  const problem = findTextProblem(value, 255);
  if (problem) return problem;
  if (/\p{Cc}/u.test(value)) return 'must not contain control characters';
  return value === value.trim() ? undefined : 'must not start or end with white space';
}

function addCheck(base: z.ZodString, problem: (value: string) => string | undefined): z.ZodString {
  return base.check(({ value, issues }) => {
    const message = problem(value);
    if (message) issues.push({ code: 'custom', message, input: value });
  });
}

/** A string that a program generates and that is compared exactly. */
export const exactKey = addCheck(z.string(), findKeyProblem);

/** A key that a person may have typed, with spaces around it. */
export const typedKey = addCheck(z.string().trim(), findKeyProblem);

export const text = (maxLength: number): z.ZodString =>
  addCheck(z.string().trim(), (value) => findTextProblem(value, maxLength));

export const requestId = exactKey.overwrite((id) => (isUuid(id) ? id.toLowerCase() : id));

/** A `Date` or an ISO time with its offset, as an ISO string in UTC. */
export const instant = z
  .union([z.date(), z.iso.datetime({ offset: true })], 'must be a Date, or an ISO time with its offset')
  .transform((time) => new Date(time).toISOString())
  .refine((time) => time >= '1970', 'must be between the years 1970 and 9999');

export const signal = z.custom<AbortSignal>(
  (value) => typeof Object(value).addEventListener === 'function' && 'aborted' in Object(value),
  'must be an AbortSignal',
);

export const callback = <Signature>(): z.ZodType<Signature, Signature> =>
  z.custom<Signature>((value) => typeof value === 'function', 'must be a function');

/** Validates and normalises what a caller sent. */
export function parse<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
): Verdict<z.output<Schema>, InvalidInput> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return { ok: true, value: parsed.data };
  const issues = parsed.error.issues.flatMap((issue) => {
    const path = issue.path as (string | number)[];
    if (issue.code !== 'unrecognized_keys') return [{ path, message: issue.message }];
    return issue.keys.map((key) => ({ path: [...path, key], message: 'is not a known field' }));
  });
  return refuseInput(issues, 'input');
}

/** The refusal for `issues`. In its message, `rootName` replaces an empty path. */
export function refuseInput(issues: InvalidInput['issues'], rootName?: string): Verdict<never, InvalidInput> {
  const message = issues
    .slice(0, PROBLEMS_IN_MESSAGE)
    .map((issue) => {
      const name = issue.path.join('.') || rootName;
      return name ? `${name}: ${issue.message}` : issue.message;
    })
    .join('; ');
  return refuse('invalid_input', message, { issues });
}

/** `parse`, for calls that return no outcome to carry a refusal. */
export function parseOrThrow<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  return getValueOrThrow(parse(schema, value));
}

export function getValueOrThrow<Value>(parsed: Verdict<Value, InvalidInput>): Value {
  if (parsed.ok) return parsed.value;
  throw new OrderOnceError('invalid_input', parsed.error.message, { cause: parsed.error });
}

/** A list whose length is checked before any of its items is. */
export function listOf<Item extends z.ZodType>(
  item: Item,
  max: number,
): z.ZodType<z.output<Item>[], readonly z.input<Item>[]> {
  const isShortEnough = (value: unknown): boolean => !Array.isArray(value) || value.length <= max;
  return z.custom(isShortEnough, `must have at most ${max} items`).pipe(z.array(item)) as never;
}
