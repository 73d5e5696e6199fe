import type { Provider } from '../../src';
import { getProvider, runSql } from '../support/create-database';
import { schema } from '../support/environment';

/** A statement that keeps the server busy. */
export const createSleepSql = (ms: number, provider: Provider): string =>
  provider === 'mysql'
    ? `SELECT SLEEP(${ms / 1000}) AS slept`
    : `SELECT pg_sleep(${ms / 1000})::text AS slept`;

/** Adds a trigger that delays each inserted order by `ms`. */
export function slowDownOrders(url: string, ms: number): Promise<unknown> {
  const formatTrigger = (table: string): string =>
    `CREATE TRIGGER slow BEFORE INSERT ON ${table} FOR EACH ROW`;
  return getProvider(url) === 'mysql'
    ? runSql(url, `${formatTrigger('`Order`')} DO SLEEP(${ms / 1000})`)
    : runSql(
        url,
        `CREATE FUNCTION slow() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(${ms / 1000}); RETURN NEW; END' LANGUAGE plpgsql`,
        `${formatTrigger(`${schema ?? 'public'}."Order"`)} EXECUTE FUNCTION slow()`,
      );
}
