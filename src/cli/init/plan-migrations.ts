import { existsSync } from 'node:fs';
import { CliError } from '../command';
import type { Project } from '../project/project';
import { listCreatedTables } from '../schema/ddl';
import { findCopy, getLockFile, getMigrationFile, isShippedCopy, type HistoryEntry } from '../schema/history';
import { listMigrations, readInstalledParts, readShippedFile, type Part } from '../schema/parts';
import type { FileChange } from './file-changes';

/** False for a project that uses `db push`: it has models of its own, and no migration that creates them. */
export function usesMigrate(project: Project, history: HistoryEntry[]): boolean {
  const hasLockFile = existsSync(getLockFile(project));
  if (project.provider !== 'sqlserver')
    return history.length > 0 || hasLockFile || project.declarations.length === 0;
  // On SQL Server a `db push` project also gets copies of the migrations, which it applies with `db execute`.
  const shippedNames = readInstalledParts(project).flatMap(({ modelNames }) => modelNames);
  const hasOwnModels = project.declarations.some(({ name }) => !shippedNames.includes(name));
  return !hasOwnModels || (history.length === 0 ? hasLockFile : !history.every(isShippedCopy));
}

/** An existing migration is never modified, because a database may have applied it. */
export function planMigrations(project: Project, history: HistoryEntry[], parts: Part[]): FileChange[] {
  const namePrefix = chooseNamePrefix(history, parts);
  const installedMigrations = listMigrations(readInstalledParts(project));
  const changes = listMigrations(parts).map(({ name, sql: shippedSql }): FileChange => {
    const copy = findCopy(history, name);
    if (copy) return { action: 'unchanged', path: copy.file };
    const sql =
      project.provider === 'sqlserver' ? qualifyForSqlServer(project, history, shippedSql) : shippedSql;
    const isInstalled = installedMigrations.some((migration) => migration.name === name);
    const squashed = isInstalled && history.find((entry) => includesMigration(entry.sql, sql));
    if (!squashed)
      return { action: 'added', path: getMigrationFile(project, `${namePrefix}_${name}`), content: sql };
    const checks = sql.match(/\w+_check/g) ?? [];
    const note = checks.every((check) => history.some((entry) => entry.sql.includes(check)))
      ? `includes ${name}`
      : `has the tables of ${name}, without its CHECK constraints`;
    return { action: 'kept', path: squashed.file, note };
  });
  if (existsSync(getLockFile(project))) return changes;
  const content = readShippedFile(project.provider, 'migrations/migration_lock.toml');
  return [...changes, { action: 'added', path: getLockFile(project), content }];
}

/**
 * Prisma applies migrations in name order, and the copies must precede every migration created later.
 * So they get a timestamp, and sort before a name such as `manual_indexes`. They sort last only if
 * the whole history is named that way, or if such a migration creates one of their tables.
 */
function chooseNamePrefix(history: HistoryEntry[], parts: Part[]): string {
  const now = Number(new Date().toISOString().replace(/\D/g, '').slice(0, 14));
  const timestamps = history.map(({ name }) => Number(/^\d{14}/.exec(name)?.[0] ?? 0));
  const timestamp = String(Math.max(now, ...timestamps.map((value) => value + 1)));
  const tableNames = parts.flatMap(({ modelNames }) => modelNames.map((name) => name.toLowerCase()));
  const isPrerequisite = (entry: HistoryEntry): boolean =>
    entry === history[0] ||
    isShippedCopy(entry) ||
    listCreatedTables(entry.sql).some((table) => tableNames.includes(table.toLowerCase()));
  const mustSortLast = history.some((entry) => entry.name > timestamp && isPrerequisite(entry));
  return mustSortLast ? history.at(-1)!.name : timestamp;
}

/**
 * The shipped scripts name `dbo`, and 0004 looks its indexes up by name, which is unique only within a table.
 * Existing tables determine the schema, since `init` may run without the URL that names it.
 */
function qualifyForSqlServer(project: Project, history: HistoryEntry[], sql: string): string {
  const creation = /CREATE TABLE \[([^\]]+)\]\.\[IdempotencyRecord\]/;
  const namespace = creation.exec(history.map((entry) => entry.sql).join())?.[1] ?? project.namespace;
  if (/['\]]/.test(namespace)) {
    throw new CliError('problem', `The schema name ${namespace} contains ' or ]. Use a name without them.`);
  }
  return sql
    .replace(
      /(?<=FROM sys\.indexes WHERE name = '([^_']+)_\w+')(?=\))/g,
      " AND object_id = OBJECT_ID('[dbo].[$1]')",
    )
    .replaceAll('[dbo].', () => `[${namespace}].`);
}

/** Whether a migration of the user's, such as a squashed history, contains `shippedSql` or creates its tables. */
function includesMigration(sql: string, shippedSql: string): boolean {
  const tables = listCreatedTables(shippedSql);
  if (tables.length === 0) return sql.replaceAll('\r\n', '\n').includes(shippedSql.trim());
  return new Set(tables).isSubsetOf(new Set(listCreatedTables(sql)));
}
