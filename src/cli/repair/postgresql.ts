import type { Project } from '../project/project';
import type { TableDdl } from '../schema/ddl';
import type { Query } from './sql';

/** The statements that make `tables` match the migrations. They run in one transaction. */
export async function planPostgresqlRepair(
  project: Project,
  tables: TableDdl[],
  query: Query,
): Promise<string[]> {
  const columns = await query<{ table: string; name: string; collation: string | null }>(
    `SELECT table_name::text AS "table", column_name::text AS name, collation_name::text AS "collation"
     FROM information_schema.columns WHERE table_schema = $1 ORDER BY ordinal_position`,
    project.namespace,
  );
  const constraints = await query<{ name: string }>(
    `SELECT conname::text AS name FROM pg_constraint
     JOIN pg_namespace ON pg_namespace.oid = connamespace WHERE nspname = $1`,
    project.namespace,
  );
  const constraintNames = new Set(constraints.map(({ name }) => name));
  const alterations = tables.flatMap((table) => {
    const clauses = columns
      .filter((column) => column.table === table.name && table.columns.has(column.name))
      .filter(({ name, collation }) => collation !== table.columns.get(name))
      .map(({ name }) => `ALTER COLUMN "${name}" TYPE TEXT COLLATE "${table.columns.get(name)}"`);
    return clauses.length > 0 ? `ALTER TABLE "${table.name}" ${clauses.join(', ')}` : [];
  });
  const drops = tables.flatMap((table) =>
    Array.from(
      table.droppedConstraints.intersection(constraintNames),
      (name) => `ALTER TABLE "${table.name}" DROP CONSTRAINT "${name}"`,
    ),
  );
  const additions = tables
    .flatMap((table) => [...table.constraints])
    .flatMap(([name, statement]) => (constraintNames.has(name) ? [] : statement));
  return [...alterations, ...drops, ...additions];
}
