import { createPoolConfig } from '../../dialects/pool-config';
import { CliError } from '../command';
import { parseProjectUrl } from '../database/connect';
import type { Project } from '../project/project';
import { planPostgresqlRepair } from '../repair/postgresql';
import { planInitialRows } from '../repair/repair-database';
import type { Query } from '../repair/sql';
import { parseTableDdl } from '../schema/ddl';
import { listMigrations, type Part } from '../schema/parts';
import { withPrisma8Client } from './connect';

/** Sets the collations, inserts the initial rows, and returns the statements. Prisma 8 manages all else, the CHECK constraints too. */
export function repairPrisma8Database(project: Project, parts: Part[]): Promise<string[]> {
  const tables = parseTableDdl('postgresql', listMigrations(parts)).map((table) => ({
    ...table,
    constraints: new Map<string, string>(),
    droppedConstraints: new Set<string>(),
  }));
  const poolConfig = createPoolConfig(parseProjectUrl(project), { size: 1 });
  return withPrisma8Client(project, poolConfig, async (_, pool) => {
    const query: Query = async (sql, ...values) => (await pool.query(sql, values)).rows;
    const [missing] = await query<{ name: string }>(
      `SELECT name FROM unnest($1::text[]) name WHERE to_regclass(format('%I.%I', $2::text, name)) IS NULL`,
      tables.map(({ name }) => name),
      project.namespace,
    );
    if (missing) {
      const message = `The database has no table ${missing.name}. First run: npx prisma db update, or npx prisma db migrate`;
      throw new CliError('setup', message);
    }
    const statements = [
      ...(await planPostgresqlRepair(project, tables, query)),
      ...(await planInitialRows(project, listMigrations(parts), query)),
    ];
    // The statements of one query run in one transaction.
    await pool.query([`SET LOCAL search_path = ${project.namespace}`, ...statements].join(';\n'));
    return statements;
  });
}
