import { quoteName } from '../../dialects/postgresql/builder';
import type { Provider } from '../../store/driver';
import { CliError } from '../command';
import type { Project } from '../project/project';
import { listCreatedTables, parseTableDdl } from '../schema/ddl';
import { findCopy, readHistory } from '../schema/history';
import { listMigrations, type Migration, type Part } from '../schema/parts';
import { planMysqlRepair } from './mysql';
import { planPostgresqlRepair } from './postgresql';
import { findRemainingSql } from './resume-mysql';
import { executeDdl, type Query } from './sql';

/** Undefined where `repair` is not supported. */
export const REPAIR_PLANNERS: Record<Provider, typeof planMysqlRepair | undefined> = {
  postgresql: planPostgresqlRepair,
  mysql: planMysqlRepair,
  sqlserver: undefined,
};

/** Makes the tables match the migrations of `parts`. Returns the statements that it executed. */
export async function repairDatabase(project: Project, parts: Part[], query: Query): Promise<string[]> {
  const { command } = project.prisma;
  const migrations = listMigrations(parts);
  const history = readHistory(project);
  const executed: string[] = [];

  async function repairTables(appliedMigrations: Migration[]): Promise<void> {
    const planRepair = REPAIR_PLANNERS[project.provider]!;
    const statements = await planRepair(project, parseTableDdl(project.provider, appliedMigrations), query);
    executeDdl(project, statements);
    executed.push(...statements);
  }

  const upgrades = parts.flatMap((part) => part.migrations.slice(1));
  for (const { name, sql } of project.provider === 'mysql' ? upgrades : []) {
    const remainingSql = await findRemainingSql(sql, query);
    if (!remainingSql) continue;
    executeDdl(project, [remainingSql]);
    const copy = findCopy(history, name);
    executed.push(
      `-- The rest of ${name}${copy ? `. Now run: npx ${command} migrate resolve --applied ${copy.name}` : ''}`,
    );
  }

  const tableNames = await listTableNames(project, query);
  const hasTable = (name: string): boolean => tableNames.includes(name.toLowerCase());
  const missingTable = parts
    .flatMap((part) => listCreatedTables(part.migrations[0]!.sql))
    .find((name) => !hasTable(name));
  if (missingTable) {
    throw new CliError(
      'setup',
      `The database has no table ${missingTable}. First run: npx ${command} db push`,
    );
  }

  // `db push` cannot backfill a column, so these migrations run unchanged. A missing table identifies each.
  const pending = migrations.filter(({ sql }) => !listCreatedTables(sql).every(hasTable));
  if (pending[0]) {
    if (hasTable('_prisma_migrations') && findCopy(history, pending[0].name)) {
      // `migrate resolve` has to record the completed migration before `migrate deploy` applies the others.
      if (executed.length > 0) return executed;
      throw new CliError(
        'setup',
        `The database lacks ${pending[0].name}. First run: npx ${command} migrate deploy`,
      );
    }
    await repairTables(migrations.filter((migration) => !pending.includes(migration)));
    for (const { name, sql } of pending) {
      executeDdl(project, [sql]);
      executed.push(`-- ${name}`);
    }
  }
  await repairTables(migrations);
  const inserts = await planInitialRows(project, migrations, query);
  executeDdl(project, inserts);
  return [...executed, ...inserts];
}

/** The migrations' `INSERT ... VALUES` statements, such as that of the installation id, for tables that are empty. */
export async function planInitialRows(
  project: Project,
  migrations: Migration[],
  query: Query,
): Promise<string[]> {
  const qualifier = project.provider === 'postgresql' ? `${quoteName(project.namespace)}.` : '';
  const script = migrations.map(({ sql }) => sql).join('\n');
  const statements: string[] = [];
  for (const [statement, table] of script.matchAll(/^INSERT (?:IGNORE )?INTO (\S+) .* VALUES .*(?=;)/gm)) {
    const rows = await query(`SELECT 1 FROM ${qualifier}${table} LIMIT 1`);
    if (rows.length === 0) statements.push(statement);
  }
  return statements;
}

/** In lower case, as MySQL returns them under `lower_case_table_names`. */
async function listTableNames(project: Project, query: Query): Promise<string[]> {
  const select = 'SELECT CONCAT(table_name) AS name FROM information_schema.tables WHERE table_schema =';
  const rows = await (project.provider === 'mysql'
    ? query<{ name: string }>(`${select} DATABASE()`)
    : query<{ name: string }>(`${select} $1`, project.namespace));
  return rows.map(({ name }) => name.toLowerCase());
}
