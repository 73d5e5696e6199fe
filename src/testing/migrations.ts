import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface MigrationScript {
  name: string;
  sql: string;
}

/** A single connection. Without `values`, `sql` may hold several statements. */
export interface MigrationSession {
  provider: 'postgresql' | 'mysql';
  query(sql: string, values?: string[]): Promise<unknown[]>;
}

export function readMigrations(directory: string): MigrationScript[] {
  const names = existsSync(directory) ? readdirSync(directory).toSorted() : [];
  const migrations = names
    .filter((name) => existsSync(join(directory, name, 'migration.sql')))
    .map((name) => ({ name, sql: readFileSync(join(directory, name, 'migration.sql'), 'utf8') }));
  if (migrations.length === 0) {
    throw new Error(`Found no <name>/migration.sql in ${directory}. Pass a Prisma migrations directory.`);
  }
  return migrations;
}

/** Applies the pending migrations and records them in Prisma's history table, as `prisma migrate deploy` does. */
export async function applyMigrations(
  { provider, query }: MigrationSession,
  directory: string,
): Promise<void> {
  const isPostgresql = provider === 'postgresql';
  const timestamp = isPostgresql ? 'TIMESTAMPTZ' : 'DATETIME(3)';
  // Qualified, because a migration may change the search path.
  const [{ name: schema }] = (await query(
    `SELECT ${isPostgresql ? 'quote_ident(current_schema())' : 'DATABASE()'} AS name`,
    [],
  )) as [{ name: string }];
  const historyTable = `${schema}._prisma_migrations`;
  await query(`CREATE TABLE IF NOT EXISTS ${historyTable} (
    id VARCHAR(36) PRIMARY KEY,
    checksum VARCHAR(64) NOT NULL,
    finished_at ${timestamp},
    migration_name VARCHAR(255) NOT NULL,
    logs TEXT,
    rolled_back_at ${timestamp},
    started_at ${timestamp} NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
    applied_steps_count INTEGER NOT NULL DEFAULT 0
  )`);
  const history = (await query(
    `SELECT migration_name AS name FROM ${historyTable} WHERE finished_at IS NOT NULL`,
    [],
  )) as { name: string }[];
  for (const { name, sql } of readMigrations(directory)) {
    if (history.some((row) => row.name === name)) continue;
    await query(sql).catch((cause: Error) => {
      throw new Error(`Migration ${name} failed: ${cause.message}`, { cause });
    });
    await query(
      `INSERT INTO ${historyTable} (id, checksum, migration_name, finished_at, applied_steps_count)
       VALUES (${isPostgresql ? '$1, $2, $3' : '?, ?, ?'}, CURRENT_TIMESTAMP(3), 1)`,
      [randomUUID(), createHash('sha256').update(sql).digest('hex'), name],
    );
  }
}
