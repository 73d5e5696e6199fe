// JSON, and the values in Prisma's rows, as text. Plain JSON is written as JSON. Anything richer is
// written as `rich1:` and then JSON in which such a value is a string, like "$Date:2030-01-01T00:00:00.000Z",
// and a string that starts with `$` has another before it. Rows and hashes outlive releases, so none of
// this may change.
import { types } from 'node:util';
import type { z } from 'zod';
import { toCanonicalJson, isPlainObject, createTextSchema, type Json, type RestrictValues } from './json';

/** What Prisma accepts as a Decimal. Those that orderonce returns are instances of `Prisma.Decimal`. */
export interface DecimalLike {
  readonly d: number[];
  readonly e: number;
  readonly s: number;
  toFixed(): string;
}

/** Prisma 8's decimal. It is stored like Prisma 7's, so either version reads what the other wrote. */
export interface BigNumberLike {
  readonly c: number[] | null;
  readonly e: number | null;
  toFixed(): string;
}

const TEMPORAL_TYPES = [
  'Instant',
  'ZonedDateTime',
  'PlainDateTime',
  'PlainDate',
  'PlainTime',
  'PlainYearMonth',
  'PlainMonthDay',
  'Duration',
] as const;
type TemporalType = (typeof TEMPORAL_TYPES)[number];

/** A Temporal value, native or from a polyfill. */
export interface TemporalLike {
  readonly [Symbol.toStringTag]: `Temporal.${TemporalType}`;
}

export type DecimalClass = new (digits: string) => DecimalLike | BigNumberLike;

/** The source of the classes that a Prisma client uses in its rows. */
export interface ValueClasses {
  getDecimalClass(): Promise<DecimalClass>;
}

type RichValue = Date | bigint | DecimalLike | BigNumberLike | TemporalLike | Uint8Array;

/** What an input, a result, a refusal or a message may hold. */
export type StoredValue = Json | RichValue | StoredValue[] | { [key: string]: StoredValue | undefined };

/** `Value` with `never` wherever it could not be stored. */
export type Storable<Value> = RestrictValues<Value, StoredValue>;

/** `Value` as a client receives it: a Date or a Temporal value as ISO text, a bigint or a Decimal as digits, and bytes as base64. */
export type AsJson<Value> = Value extends Json
  ? Value
  : Value extends RichValue
    ? string
    : StoredValue extends Value
      ? Json
      : StoredValue[] extends Value
        ? Json[]
        : Value extends object
          ? { [Key in keyof Value]: AsJson<Value[Key]> }
          : Value;

interface ValueCodec<Value = unknown> {
  is(value: unknown): boolean;
  /** A lower bound of the text's length, found without writing it, or else a validation message. */
  measure(value: Value): number | string;
  write(value: Value): string;
  read(text: string, Decimal: DecimalClass | undefined): Value;
}

const BYTES = {
  measure: (bytes: Uint8Array): number => bytes.length,
  write: (bytes: Uint8Array): string => bytes.toBase64(),
};

const getTypeName = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

const createTemporalCodec = (type: TemporalType): ValueCodec => ({
  is: (value) => getTypeName(value) === `Temporal.${type}`,
  measure: () => 1,
  write: String,
  read: (text) => Reflect.get(globalThis, 'Temporal')[type].from(text),
});

const TEMPORAL_CODECS = Object.fromEntries(
  TEMPORAL_TYPES.map((type) => [type, createTemporalCodec(type)]),
) as Record<TemporalType, ValueCodec>;

// None is detected by `instanceof`, which fails across realms and across copies of Prisma.
const CODECS = {
  Date: {
    is: types.isDate,
    measure: (date: Date) => (Number.isNaN(date.getTime()) ? 'must not be an invalid Date' : 24),
    write: (date: Date) => new Date(date.getTime()).toISOString(),
    read: (text) => new Date(text),
  },
  BigInt: {
    is: (value) => typeof value === 'bigint',
    measure: (integer: bigint) => integer.toString(16).length,
    write: String,
    read: (text) => BigInt(text),
  },
  Decimal: {
    is: (value) => getTypeName(value) === 'Decimal' || Object(value)._isBigNumber === true,
    // NaN and the infinities have no digits.
    measure: ({ d, c, e }: DecimalLike & BigNumberLike) =>
      (d ?? c) ? Math.max(Math.abs(e), (d ?? c).length) : 'must be a finite Decimal',
    // Unlike toString(), this does not depend on Decimal.set().
    write: (decimal: DecimalLike) => decimal.toFixed(),
    read: (text, Decimal) => new Decimal!(text),
  },
  Buffer: { ...BYTES, is: Buffer.isBuffer, read: (text) => Buffer.from(text, 'base64') },
  Bytes: { ...BYTES, is: types.isUint8Array, read: (text) => Uint8Array.fromBase64(text) },
  ...TEMPORAL_CODECS,
} satisfies Record<string, ValueCodec>;

type Tag = keyof typeof CODECS;

const TAGS = Object.keys(CODECS) as Tag[];
const PREFIX = 'rich1:';
const MAX_KIB = 1024;

const findTag = (value: unknown): Tag | undefined => TAGS.find((tag) => CODECS[tag].is(value));
const getCodec = (tag: Tag): ValueCodec => CODECS[tag];

/** A copy of `value` in which each string and each rich value is the string that `replace` returns. */
function mapStrings(value: unknown, replace: (text: string, tag?: Tag) => string): unknown {
  if (typeof value === 'string') return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, replace));
  if (isPlainObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, replace)]));
  }
  const tag = findTag(value);
  return tag ? replace(getCodec(tag).write(value), tag) : value;
}

function createValueSchema(
  toJson: (value: unknown) => string,
  rename: Partial<Record<Tag, Tag>>,
): z.ZodType<string> {
  const markString = (text: string, tag?: Tag): string =>
    tag ? `$${rename[tag] ?? tag}:${text}` : text.startsWith('$') ? `$${text}` : text;
  return createTextSchema(
    {
      allowed: 'plain JSON, a Date, a Temporal value, a bigint, a Decimal or a Uint8Array',
      measure(value) {
        const tag = findTag(value);
        return tag && getCodec(tag).measure(value);
      },
      write: (value, isPlain) => (isPlain ? toJson(value) : PREFIX + toJson(mapStrings(value, markString))),
    },
    MAX_KIB,
  );
}

/** Accepts an input, and returns text that is the same for equal values and for no others. */
export const hashedText = createValueSchema(toCanonicalJson, { Buffer: 'Bytes' });

/** Accepts a result, a refusal or a payload, and returns one line of text for `readValue`. */
export const storedText = createValueSchema(JSON.stringify, {});

function parseStoredText(stored: string, revive: (text: string, tag: Tag) => unknown): unknown {
  if (!stored.startsWith(PREFIX)) return JSON.parse(stored);
  return JSON.parse(stored.slice(PREFIX.length), (_key, value: unknown) => {
    if (typeof value !== 'string' || !value.startsWith('$')) return value;
    if (value.startsWith('$$')) return value.slice(1);
    const colon = value.indexOf(':');
    return revive(value.slice(colon + 1), value.slice(1, colon) as Tag);
  });
}

/** The value of a stored text. Its decimals are instances of the client's own class. */
export async function readValue(stored: string, classes: ValueClasses): Promise<unknown> {
  const hasDecimals = stored.startsWith(PREFIX) && stored.includes('"$Decimal:');
  const Decimal = hasDecimals ? await classes.getDecimalClass() : undefined;
  return parseStoredText(stored, (text, tag) => getCodec(tag).read(text, Decimal));
}

/** The value of a stored text, as `asJson` would return it. */
export const readAsJson = (stored: string): Json => parseStoredText(stored, (text) => text) as Json;

/** Applies `edit` to a stored value, and keeps its format. `edit` sees each rich value as an opaque symbol. */
export function editStoredValue(stored: string, edit: (value: unknown) => unknown): string {
  const edited = edit(parseStoredText(stored, (text, tag) => Symbol(`$${tag}:${text}`)));
  if (!stored.startsWith(PREFIX)) return JSON.stringify(edited);
  const encode = (_key: string, value: unknown): unknown => {
    if (typeof value === 'symbol') return value.description;
    return typeof value === 'string' && value.startsWith('$') ? `$${value}` : value;
  };
  return PREFIX + JSON.stringify(edited, encode);
}

/** `value` in a form that JSON and React can carry. */
export const toJsonValue = <Value>(value: Value): AsJson<Value> =>
  mapStrings(value, (text) => text) as AsJson<Value>;
