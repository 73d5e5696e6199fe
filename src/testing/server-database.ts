import { randomBytes } from 'node:crypto';
import { poolConfig } from '../dialects/pool-config';
import { readUrl, unquoteUrl } from '../dialects/url';
import { applyMigrations, type MigrationSession } from './migrations';
import { resolvePackage } from './resolve-package';

type Session = MigrationSession & AsyncDisposable;

/** The mariadb driver's default of one second is too short for a server that parallel test files keep busy. */
const LOGIN_TIMEOUT_MS = 30_000;

/** Creates a database with a random name on the server. The database named in `serverUrl` is not modified. */
export async function createServerDatabase(
  serverUrl: string,
  migrations: string | false,
): Promise<{ url: string; stop(): Promise<void> }> {
  const name = `orderonce_test_${randomBytes(6).toString('hex')}`;
  // Not `new URL`, which rejects Cloud SQL's form without a host.
  const url = unquoteUrl(serverUrl).replace(/^(\w+:\/\/[^/?]*)[^?]*/, `$1/${name}`);
  if (readUrl(url).parameters.has('database')) {
    throw new Error(
      'serverUrl has a database parameter, which would override the temporary database. Remove it.',
    );
  }
  await createDatabase(serverUrl, name);
  const stop = (): Promise<void> => dropDatabase(serverUrl, name);
  try {
    if (migrations) await migrateDatabase(url, migrations);
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, stop };
}

async function createDatabase(serverUrl: string, name: string): Promise<void> {
  await using session = await openSession(serverUrl);
  await session.query(`CREATE DATABASE ${name}`);
}

async function migrateDatabase(url: string, directory: string): Promise<void> {
  await using session = await openSession(url);
  const schema = readUrl(url).schema?.replaceAll('"', '""');
  if (schema) await session.query(`CREATE SCHEMA IF NOT EXISTS "${schema}"; SET search_path = "${schema}"`);
  await applyMigrations(session, directory);
}

/** Terminates the database's sessions first, because an open transaction would block the drop. */
async function dropDatabase(serverUrl: string, name: string): Promise<void> {
  await using session = await openSession(serverUrl);
  if (session.provider === 'postgresql')
    return void (await session.query(`DROP DATABASE ${name} WITH (FORCE)`));
  const rows = await session.query('SELECT id AS id FROM information_schema.processlist WHERE db = ?', [
    name,
  ]);
  // A session may have ended since it was listed.
  for (const { id } of rows as { id: bigint }[]) await session.query(`KILL ${id}`).catch(() => {});
  await session.query(`DROP DATABASE ${name}`);
}

/** Uses the driver that Prisma's adapter installs. */
async function openSession(url: string): Promise<Session> {
  const { provider } = readUrl(url);
  const config = poolConfig(url, { silenceMs: LOGIN_TIMEOUT_MS });
  if (provider === 'postgresql') {
    const { Client } = require(resolvePackage('pg', 'pg', '8')) as typeof import('pg');
    const client = new Client(config).on('error', () => {});
    await client.connect();
    return {
      provider,
      query: async (sql, values) => (await client.query(sql, values)).rows,
      [Symbol.asyncDispose]: () => client.end(),
    };
  }
  const { createConnection } = require(resolvePackage('mariadb', 'mariadb', '3')) as typeof import('mariadb');
  const connection = await createConnection({ ...config, multipleStatements: true });
  connection.on('error', () => {});
  return {
    provider,
    query: (sql, values) => connection.query(sql, values),
    [Symbol.asyncDispose]: () => connection.end(),
  };
}
