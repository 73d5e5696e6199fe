import stringify from 'safe-stable-stringify';
import { z } from 'zod';
import { findStorageProblem } from './validation';

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json | undefined };

type NotJson = undefined | bigint | symbol | ((...args: never[]) => unknown);

/** `Value` with `never` wherever it is neither `Allowed` nor an array or a plain object of such values. */
export type RestrictValues<Value, Allowed> = Value extends Allowed
  ? Value
  : Value extends NotJson
    ? never
    : Value extends readonly (infer Item)[]
      ? readonly RestrictValues<Item, Allowed>[]
      : Value extends object
        ? { [Key in keyof Value]: RestrictValues<Value[Key], Allowed> | (undefined & Value[Key]) }
        : Value;

/** `Value` with `never` wherever JSON would lose something, so only plain JSON is assignable to it. */
export type JsonSafe<Value> = RestrictValues<Value, Json>;

const MAX_DEPTH = 64;
// Prisma puts this on the results of an extended client.
const INSPECT = Symbol.for('nodejs.util.inspect.custom');

interface Problem {
  path: (string | number)[];
  message: string;
}

/** How values are written as text, and which types are allowed besides plain JSON. */
interface TextFormat {
  /** What is allowed, as an error message names it. */
  allowed: string;
  /** For a non-JSON value: a lower bound of its size, a validation message, or `undefined` for an unsupported type. */
  measure?(value: unknown): number | string | undefined;
  write(value: unknown, isPlain: boolean): string;
}

// Structural, since objects from another realm, such as jest's, have another prototype.
export function isPlainObject(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return (
    prototype === null ||
    (Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, 'isPrototypeOf'))
  );
}

/** Finds the first value in `root` that would not survive a round trip through text. */
function inspectValue(
  root: unknown,
  format: TextFormat,
  maxBytes: number,
  sizeError: string,
): { problem: Problem | undefined; isPlain: boolean } {
  // A lower bound of the size. It ends the traversal early for a large value or one with many shared references.
  let bytes = 0;
  let isPlain = true;
  const createProblem = (message: string | undefined): Problem | undefined =>
    message ? { path: [], message } : undefined;

  function visitOther(value: unknown, name: string): Problem | undefined {
    const size = format.measure?.(value) ?? `must be ${format.allowed}, not ${name}`;
    if (typeof size === 'string') return createProblem(size);
    isPlain = false;
    bytes += size;
    return bytes > maxBytes ? createProblem(sizeError) : undefined;
  }

  function visit(value: unknown, depth: number): Problem | undefined {
    bytes += typeof value === 'string' ? value.length + 1 : 1;
    if (bytes > maxBytes) return createProblem(sizeError);
    if (value === null || typeof value === 'boolean' || Number.isFinite(value)) return undefined;
    if (typeof value === 'string') return createProblem(findStorageProblem(value));
    if (typeof value === 'number') return visitOther(value, String(value));
    if (typeof value !== 'object') return visitOther(value, typeof value);

    const isList = Array.isArray(value);
    if (!isList && !isPlainObject(value)) {
      return visitOther(value, Object.getPrototypeOf(value).constructor?.name ?? 'a derived object');
    }
    if (depth === MAX_DEPTH) return createProblem(`must not be circular, or nested past ${MAX_DEPTH} levels`);
    if (
      Object.getOwnPropertySymbols(value).some((symbol) => symbol !== INSPECT) ||
      typeof Reflect.get(value, 'toJSON') === 'function'
    ) {
      return createProblem('must be plain JSON, with no symbol keys and no toJSON');
    }
    for (const key of isList ? value.keys() : Object.keys(value)) {
      const item = Reflect.get(value, key);
      if (item === undefined && !isList) continue;
      const problem = (isList ? undefined : visit(key, depth)) ?? visit(item, depth + 1);
      if (problem) return bytes > maxBytes ? problem : { ...problem, path: [key, ...problem.path] };
    }
    return isList && Object.keys(value).length > value.length
      ? createProblem('must be an array with no properties')
      : undefined;
  }

  const problem = visit(root, 0);
  return { problem, isPlain };
}

/** Accepts what `format` can write in at most `maxKiB`, and returns that text. */
export function createTextSchema<Input = unknown>(
  format: TextFormat,
  maxKiB: number,
): z.ZodType<string, Input> {
  const maxBytes = maxKiB * 1024;
  const sizeError = `must be at most ${maxKiB === 1024 ? '1 MiB' : `${maxKiB} KiB`} as JSON`;
  return z.custom<Input>().transform((value, context) => {
    const { problem, isPlain } = inspectValue(value, format, maxBytes, sizeError);
    const text = problem ? '' : format.write(value, isPlain);
    if (!problem && Buffer.byteLength(text) <= maxBytes) return text;
    context.addIssue({ code: 'custom', ...(problem ?? { message: sizeError }) });
    return z.NEVER;
  });
}

/** Accepts plain JSON of at most `maxKiB`, and returns it as canonical text. */
export function createJsonTextSchema<Input = unknown>(maxKiB: number): z.ZodType<string, Input> {
  return createTextSchema({ allowed: 'plain JSON', write: toCanonicalJson }, maxKiB);
}

/** JSON with every object's keys sorted, so that equal values have equal text. */
export function toCanonicalJson(value: unknown): string {
  return stringify(value)!;
}
