import type { SessionContext } from '../../store/dialect';
import type { Driver } from '../../store/driver';
import type { Table } from '../../store/table';

type ColumnSetup = Record<'schemaName' | 'tableName' | 'columnName' | 'collation', string>;

/** Returns the schema of `tables`, or else a problem. */
export async function inspectSetup(
  { executor, driver }: SessionContext,
  tables: Table[],
): Promise<{ schema: string } | { problem: string }> {
  const columns = await executor.query<ColumnSetup>(
    `SELECT TABLE_SCHEMA AS schemaName, TABLE_NAME AS tableName, COLUMN_NAME AS columnName,
       COLLATION_NAME AS [collation]
     FROM INFORMATION_SCHEMA.COLUMNS
     WHERE TABLE_NAME IN (${tables.map(({ name }) => `'${name}'`)}) AND COLLATION_NAME IS NOT NULL
     ORDER BY TABLE_NAME, ORDINAL_POSITION`,
  );
  const first = tables[0]!;
  const schemas = new Set(columns.flatMap((row) => (row.tableName === first.name ? row.schemaName : [])));
  const schema = await findClientSchema(driver, first, [...schemas]);
  if (schema === undefined)
    return {
      problem: `Several schemas have a table ${first.name}. Name the client's with @@schema, or give it a driver adapter.`,
    };
  const isExact = ({ tableName, columnName }: ColumnSetup): boolean =>
    tables.some(
      (table) =>
        table.name === tableName && table.columns.some(({ name, exact }) => exact && name === columnName),
    );
  const inexact = columns.find(
    (row) => row.schemaName === schema && !/_BIN2?(_UTF8)?$/i.test(row.collation) && isExact(row),
  );
  if (!inexact) return { schema };
  return {
    problem:
      `The column ${inexact.tableName}.${inexact.columnName} has the collation ${inexact.collation}, which treats ` +
      'different ids as equal. It must be Latin1_General_100_BIN2, as the migrations make it.',
  };
}

/** Only a privileged user can see what a session has locked, so the server cannot be asked. */
async function findClientSchema(
  driver: Driver,
  table: Table,
  schemas: string[],
): Promise<string | undefined> {
  // With none, Prisma's first statement reports the missing table.
  if (schemas.length <= 1) return schemas[0] ?? 'dbo';
  const declared = driver.models.get(table.name)?.schema ?? (await driver.getAdapterSchema('dbo'));
  return schemas.find((name) => name.toLowerCase() === declared?.toLowerCase()) ?? declared;
}
