import type { Table } from '../../store/table';
import type { Executor } from '../../store/executor';

interface ColumnSetup {
  tableName: string;
  columnName: string;
  collation: string;
  engine: string;
}

/** Describes the first table that could not roll back, hold any text, or tell two keys apart. */
export async function findSetupProblem(executor: Executor, tables: Table[]): Promise<string | undefined> {
  const tableFilter = `TABLE_SCHEMA = DATABASE() AND TABLE_NAME IN (${tables.map(({ name }) => `'${name}'`)})`;
  const castToText = (column: string): string => `CAST(${column} AS CHAR(64))`;
  const found = await executor.query<ColumnSetup>(
    `SELECT ${castToText('TABLE_NAME')} AS tableName, ${castToText('COLUMN_NAME')} AS columnName,
       ${castToText('COLLATION_NAME')} AS \`collation\`, ${castToText('ENGINE')} AS engine
     FROM (SELECT TABLE_NAME, COLUMN_NAME, COLLATION_NAME FROM information_schema.COLUMNS
           WHERE ${tableFilter} AND COLLATION_NAME IS NOT NULL) columnList
     JOIN (SELECT TABLE_NAME, ENGINE FROM information_schema.TABLES WHERE ${tableFilter}) tableList USING (TABLE_NAME)`,
  );
  // In the order of our definitions, since that of the server's rows changes with its plan.
  return tables.map((table) => findTableProblem(table, found)).find(Boolean);
}

function findTableProblem(table: Table, found: ColumnSetup[]): string | undefined {
  // Where lower_case_table_names is set, the server gives the name in lower case.
  const findRows = (name: string): ColumnSetup[] => found.filter(({ tableName }) => tableName === name);
  const named = findRows(table.name);
  const rows = named.length > 0 ? named : findRows(table.name.toLowerCase());
  const setups = new Map(rows.map((row) => [row.columnName, row]));
  // The application may have a table of the same name, when it uses `shop.once` alone.
  if (!table.key.every((name) => setups.has(name))) return undefined;
  const { tableName, engine } = rows[0]!;
  if (engine !== 'InnoDB')
    return `The table ${tableName} uses the engine ${engine}. It must use InnoDB, which can roll back.`;
  for (const { name, type, exact } of table.columns) {
    const collation = setups.get(name)?.collation;
    if (!collation || type === 'uuid') continue;
    if (collation.startsWith('utf8mb4_') && (!exact || collation.endsWith('_bin'))) continue;
    const consequence = exact ? 'treats "aB" and "Ab" as equal' : 'cannot hold every character';
    return (
      `The column ${tableName}.${name} has the collation ${collation}, which ${consequence}. It must be ` +
      'utf8mb4_bin, which `prisma db push` alone does not set. Run `npx orderonce repair`.'
    );
  }
  return undefined;
}
