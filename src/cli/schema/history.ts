import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../project/paths';
import type { Project } from '../project/project';
import { listCreatedTables } from './ddl';
import type { Migration } from './parts';

/** A migration in the project's migrations directory. */
export interface HistoryEntry extends Migration {
  file: string;
}

export const getMigrationFile = (project: Project, name: string): string =>
  join(project.migrationsPath, name, 'migration.sql');

export const getLockFile = (project: Project): string => join(project.migrationsPath, 'migration_lock.toml');

/** The project's migrations, in the order in which Prisma applies them. */
export function readHistory(project: Project): HistoryEntry[] {
  const names = existsSync(project.migrationsPath) ? readdirSync(project.migrationsPath) : [];
  return names.toSorted().flatMap((name) => {
    const file = getMigrationFile(project, name);
    return existsSync(file) ? { name, file, sql: readText(file) } : [];
  });
}

/** Whether `init` copied this migration from the package. */
export const isShippedCopy = ({ name }: Migration): boolean => name.includes('_orderonce_');

export const findCopy = (history: HistoryEntry[], shippedName: string): HistoryEntry | undefined =>
  history.find(({ name }) => name.endsWith(shippedName));

/** The prefix of the shop's tables in the history, or `undefined` if it has no copy of their migration. */
export const findMigratedPrefix = (history: HistoryEntry[]): string | undefined =>
  listCreatedTables(findCopy(history, '0002_orderonce_shop')?.sql ?? '')
    .find((table) => table.endsWith('StockLevel'))
    ?.slice(0, -'StockLevel'.length);
