// A parser for the Prisma schema language. It does not validate: it skips what it does not recognize.
// The published parsers build a Chevrotain or PEG grammar at load, which every cold start would pay for.
import type { ModelField } from '../store/driver';

/** Offsets into the schema text. `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

/** A string literal, an identifier or number, a call such as `uuid(7)`, or an array or object literal. */
export interface Expression extends Span {
  kind: 'string' | 'identifier' | 'collection';
  /** The string's content, or the identifier. For an attribute, its name without `@`. */
  value: string;
  /** The arguments of a call or an attribute, or the elements of a collection. */
  items: Expression[];
  /** The `fields` of the named argument `fields: [sku]`. */
  label?: string;
}

/** Its span begins at its doc comment. */
export interface Field extends Span, ModelField {
  attributes: Expression[];
}

/** A top-level block. Its span begins at its doc comment and ends after its closing brace. */
export interface Block extends Span {
  /** `model`, `view`, `enum`, `type`, `datasource` or `generator`. */
  kind: string;
  name: string;
  /** The argument of `@@map`, or else `name`. */
  dbName: string;
  /** The argument of `@@schema`. */
  schema: string | undefined;
  fields: Map<string, Field>;
  /** The `@@` attributes. */
  attributes: Expression[];
  /** The `key = value` entries of a datasource or a generator. */
  settings: Map<string, Expression>;
}

interface Token extends Span {
  text: string;
  isFirstOnLine: boolean;
  /** The offset of the doc comment that precedes the token, or else `start`. */
  docStart: number;
}

const TOKEN = /\/\/[^\r\n]*|\/\*[^]*?\*\/|"(?:[^"\\\r\n]|\\.)*"|[\p{L}\p{N}_.-]+|@@|[\r\n]|\S/gu;
const CLOSING_BRACKETS = new Set([')', ']', '}']);
const CLIENT_GENERATORS = new Set(['cuid', 'uuid', 'nanoid', 'ulid']);

export function parseSchema(text: string): Block[] {
  const tokens = new TokenStream(text);
  const blocks: Block[] = [];
  while (!tokens.isAtEnd) {
    if (tokens.peek(2).text === '{') blocks.push(parseBlock(tokens));
    else tokens.next();
  }
  return blocks;
}

export const findAttribute = (owner: { attributes: Expression[] }, name: string): Expression | undefined =>
  owner.attributes.find(({ value }) => value === name);

export const findArgument = (call: Expression | undefined, label: string): Expression | undefined =>
  call?.items.find((item) => item.label === label);

/** An attribute's first argument, whose label is optional: `@map("a")` or `@map(name: "a")`. */
export const findDefaultArgument = (call: Expression | undefined, label: string): Expression | undefined =>
  call?.items.find((item) => (item.label ?? label) === label);

export const getItemValues = (collection: Expression | undefined): string[] =>
  collection?.items.map(({ value }) => value) ?? [];

/** The fields that an `@@id`, `@@unique` or `@@index` lists. */
export const getIndexFields = (attribute: Expression | undefined): string[] =>
  getItemValues(findDefaultArgument(attribute, 'fields'));

class TokenStream {
  readonly #tokens: Token[] = [];
  readonly #endToken: Token;
  #index = 0;

  constructor(schemaText: string) {
    let isFirstOnLine = true;
    let docStart: number | undefined;
    for (const { 0: text, index: start } of schemaText.matchAll(TOKEN)) {
      if (text === '\n' || text === '\r') isFirstOnLine = true;
      else if (text.startsWith('///') && isFirstOnLine) docStart ??= start;
      else if (!text.startsWith('//') && !text.startsWith('/*')) {
        this.#tokens.push({
          text,
          start,
          end: start + text.length,
          isFirstOnLine,
          docStart: docStart ?? start,
        });
        isFirstOnLine = false;
        docStart = undefined;
      }
    }
    const end = schemaText.length;
    // Reading past the end returns a closing brace, which ends every loop in a truncated schema.
    this.#endToken = { text: '}', start: end, end, isFirstOnLine: true, docStart: end };
  }

  get isAtEnd(): boolean {
    return this.#index >= this.#tokens.length;
  }

  peek(offset = 0): Token {
    return this.#tokens[this.#index + offset] ?? this.#endToken;
  }

  next(): Token {
    return this.#tokens[this.#index++] ?? this.#endToken;
  }

  /** Consumes the next token if it is `text`. */
  accept(text: string): boolean {
    const isMatch = this.peek().text === text;
    if (isMatch) this.#index++;
    return isMatch;
  }
}

function parseBlock(tokens: TokenStream): Block {
  const [keyword, { text: name }] = [tokens.next(), tokens.next(), tokens.next()];
  const fields = new Map<string, Field>();
  const settings = new Map<string, Expression>();
  const attributes: Expression[] = [];
  while (!tokens.accept('}')) {
    if (tokens.accept('@@')) attributes.push(parseExpression(tokens));
    else if (tokens.peek(1).text === '=') {
      const [key] = [tokens.next(), tokens.next()];
      settings.set(key.text, parseExpression(tokens));
    } else {
      const field = parseField(tokens);
      fields.set(field.name, field);
    }
  }
  for (const attribute of attributes.filter(isUniqueOverAllRows)) {
    const names = getIndexFields(attribute);
    const field = fields.get(names[0] ?? '');
    if (field && names.length === 1) field.isUnique = true;
  }
  return {
    kind: keyword.text,
    name,
    dbName: findNameArgument(attributes, 'map') ?? name,
    schema: findNameArgument(attributes, 'schema'),
    fields,
    attributes,
    settings,
    start: keyword.docStart,
    end: tokens.peek(-1).end,
  };
}

function parseField(tokens: TokenStream): Field {
  const { text: name, docStart } = tokens.next();
  const attributes: Expression[] = [];
  const typeParts: Expression[] = [];
  for (let token = tokens.peek(); token.text !== '}'; token = tokens.peek()) {
    if (tokens.accept('@')) attributes.push(parseExpression(tokens));
    else if (token.isFirstOnLine) break;
    else typeParts.push(parseExpression(tokens));
  }
  // The prefix of a native type is the datasource's name, which need not be `db`.
  const native = attributes.find(({ value }) => value.includes('.'));
  const defaultValue = findDefaultArgument(findAttribute({ attributes }, 'default'), 'value');
  return {
    name,
    dbName: findNameArgument(attributes, 'map') ?? name,
    type: typeParts[0]?.value ?? '',
    isList: typeParts[1]?.kind === 'collection',
    nativeType: native?.value.split('.')[1],
    length: Number(native?.items[0]?.value) || undefined,
    isUpdatedAt: findAttribute({ attributes }, 'updatedAt') !== undefined,
    // The parenthesis tells the call `uuid()` from an enum member named `uuid`.
    hasClientDefault:
      defaultValue?.kind === 'identifier' &&
      CLIENT_GENERATORS.has(defaultValue.value) &&
      defaultValue.end - defaultValue.start > defaultValue.value.length,
    isUnique: attributes.some(isUniqueOverAllRows),
    attributes,
    start: docStart,
    end: tokens.peek(-1).end,
  };
}

function parseExpression(tokens: TokenStream): Expression {
  const { text, start, end } = tokens.next();
  if (text.startsWith('"')) return { kind: 'string', value: decodeString(text), items: [], start, end };
  const isCollection = text === '[' || text === '{';
  const items = isCollection || tokens.accept('(') ? parseItems(tokens) : [];
  const kind = isCollection ? 'collection' : 'identifier';
  return { kind, value: isCollection ? '' : text, items, start, end: tokens.peek(-1).end };
}

/** Parses through the closing bracket. */
function parseItems(tokens: TokenStream): Expression[] {
  const items: Expression[] = [];
  while (!CLOSING_BRACKETS.has(tokens.peek().text)) {
    if (tokens.accept(',')) continue;
    const item = parseExpression(tokens);
    items.push(tokens.accept(':') ? { ...parseExpression(tokens), label: item.value } : item);
  }
  tokens.next();
  return items;
}

const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

const decodeString = (literal: string): string =>
  literal
    .slice(1, -1)
    .replace(/\\(?:u([\da-fA-F]{4})|(.))/g, (_, hex: string | undefined, character: string) =>
      hex ? String.fromCharCode(parseInt(hex, 16)) : (ESCAPES[character] ?? character),
    );

const findNameArgument = (attributes: Expression[], name: 'map' | 'schema'): string | undefined =>
  findAttribute({ attributes }, name)?.items[0]?.value;

const isUniqueOverAllRows = (attribute: Expression): boolean =>
  ['id', 'unique'].includes(attribute.value) && !findArgument(attribute, 'where');
