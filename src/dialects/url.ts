import { unescape } from 'node:querystring';
import { OrderOnceError } from '../core/errors';
import { MAX_DELAY_MS } from '../core/validation';

/** A parsed and percent-decoded database URL. An omitted component is `undefined`. */
export interface DatabaseUrl {
  provider: 'postgresql' | 'mysql';
  host: string | undefined;
  port: number | undefined;
  user: string | undefined;
  password: string | undefined;
  database: string | undefined;
  /** PostgreSQL's `?schema=`. */
  schema: string | undefined;
  /** The last value of a repeated parameter is used, as in Prisma and the drivers. */
  parameters: ReadonlyMap<string, string>;
  /** The directories against which a relative certificate path is resolved, in order. */
  certificateDirectories: string[];
}

const PROVIDERS = new Map<string, DatabaseUrl['provider']>([
  ['postgresql', 'postgresql'],
  ['postgres', 'postgresql'],
  ['mysql', 'mysql'],
  ['mariadb', 'mysql'],
]);

const DIRECT_URL_HINT = "Use the database's direct postgres:// or mysql:// URL, or omit poolConfig.";
const UNSUPPORTED_SCHEMES = new Map([
  ['prisma', `is a prisma:// URL, which Accelerate serves over HTTP. ${DIRECT_URL_HINT}`],
  ['prisma+postgres', `is a prisma+postgres:// URL, which is served over HTTP. ${DIRECT_URL_HINT}`],
  ['sqlserver', 'is a sqlserver:// URL. Pass it to PrismaMssql directly, without poolConfig.'],
]);

const ENCODING_HINT = 'In a password, write # as %23, / as %2F and ? as %3F.';

/** No message quotes the URL or a value from it, because any component may contain part of the password. */
export function rejectUrl(problem: string): never {
  throw new OrderOnceError('invalid_input', `The database URL ${problem}`);
}

/** Docker's --env-file and hosting dashboards keep the quotes of a line copied from .env. */
export function unquoteUrl(url: string): string {
  return url
    .trim()
    .replace(/^(["'`])(.*)\1$/s, '$2')
    .trim();
}

/** Parses a URL as Prisma's CLI does. Prisma 6 resolves certificates from `prisma/`, and pg from the working directory. */
export function readUrl(
  rawUrl: string | undefined,
  certificateDirectories: string[] = ['.', 'prisma'],
): DatabaseUrl {
  const text = unquoteUrl(rawUrl ?? '');
  if (!text) rejectUrl('is empty. Is DATABASE_URL set?');
  const scheme = /^([\w+]+):\/\//.exec(text)?.[1]?.toLowerCase() ?? '';
  const provider =
    PROVIDERS.get(scheme) ??
    rejectUrl(UNSUPPORTED_SCHEMES.get(scheme) ?? 'must start with postgresql:// or mysql://.');

  // Cloud SQL's form has a user and no host, `user:password@/name?host=...`, which `URL.parse` rejects.
  const urlWithHost = URL.parse(text);
  const url = urlWithHost ?? URL.parse(text.replace('@/', '@none/'));
  if (!url || text.includes('#') || (url.pathname || url.search).includes('@')) {
    rejectUrl(`is not a valid ${scheme}:// URL with one host. ${ENCODING_HINT}`);
  }
  if (url.hostname.includes(',')) rejectUrl('names several hosts, but the driver accepts only one.');
  if (/.\?[\w-]+=/.test(url.search)) rejectUrl('has a second ?. Join its parameters with &.');

  const parameters = new Map(url.searchParams);
  const decode = (part: string): string | undefined => unescape(part) || undefined;
  return {
    provider,
    host: urlWithHost ? decode(url.hostname.replace(/^\[|\]$/g, '')) : undefined,
    port: Number(url.port) || undefined,
    user: decode(url.username),
    password: decode(url.password),
    database: decode(url.pathname.slice(1)),
    schema: (provider === 'postgresql' && parameters.get('schema')) || undefined,
    parameters,
    certificateDirectories,
  };
}

export function readInteger(url: DatabaseUrl, name: string, min: number, max: number): number | undefined {
  const value = url.parameters.get(name);
  if (value === undefined) return undefined;
  if (/^\d+$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
  return rejectUrl(`has a ${name} that is not an integer from ${min} to ${max}.`);
}

/** Converts a parameter in seconds to milliseconds. 0 means no limit. */
export function readDurationMs(url: DatabaseUrl, name: string): number | undefined {
  const seconds = readInteger(url, name, 0, Math.floor(MAX_DELAY_MS / 1000));
  return seconds === undefined ? undefined : seconds * 1000;
}

/** Looks up the parameter's value in `mapping`, case-insensitively. */
export function readEnum<Value>(
  url: DatabaseUrl,
  name: string,
  mapping: Record<string, Value>,
): Value | undefined {
  const value = url.parameters.get(name)?.toLowerCase();
  if (value === undefined) return undefined;
  if (Object.hasOwn(mapping, value)) return mapping[value];
  return rejectUrl(`has a value for ${name} other than ${Object.keys(mapping).join(', ')}.`);
}

/** Rejects a limit that the driver cannot enforce, because ignoring it would silently remove the limit. */
export function rejectUnsupportedLimit(url: DatabaseUrl, name: string, remedy: string): void {
  if ((url.parameters.get(name) ?? '0') !== '0')
    rejectUrl(`has ${name}, which the driver cannot enforce. ${remedy}`);
}
