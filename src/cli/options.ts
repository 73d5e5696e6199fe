// Parsers for the option values that several commands share.
import type { PageQuery } from '../core/pagination';
import { GLOBAL_SCOPE, type Scope } from '../idempotency/request';
import { CliError, type Invocation } from './command';

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const PAGE_OPTIONS = { limit: { type: 'string' }, cursor: { type: 'string' } } as const;

export const PAGE_HELP = `  --limit <count>  The page size, up to 500. Default: 50
  --cursor <value> The cursor that the previous page printed`;

export function parsePageOptions({ limit, cursor }: Invocation['options']): PageQuery {
  if (limit === undefined) return { cursor };
  if (/^\d+$/.test(limit) && Number(limit) >= 1 && Number(limit) <= 500)
    return { limit: Number(limit), cursor };
  throw new CliError('usage', `--limit takes an integer from 1 to 500, not "${limit}".`);
}

/** An empty `--scope` selects the requests that have no scope. */
export const parseScope = (scope: string): Scope => scope.trim() || GLOBAL_SCOPE;

/** Parses `90s`, `5m`, `12h` or `30 days` to milliseconds. Returns `undefined` unless the unit is one of `units`. */
export function parseDuration(value: string, units: (keyof typeof UNIT_MS)[]): number | undefined {
  const [, count, name] =
    /^(\d+) ?([smhd]|(?:second|minute|hour|day)s?)$/.exec(value.trim().toLowerCase()) ?? [];
  const unit = units.find((letter) => name?.startsWith(letter));
  return unit && Number(count) * UNIT_MS[unit];
}
