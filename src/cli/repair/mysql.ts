import { quoteName } from '../../dialects/mysql/builder';
import { findArgument, findAttribute, getItemValues } from '../../prisma/schema-parser';
import { CliError } from '../command';
import type { Project } from '../project/project';
import { replaceCollation, type TableDdl } from '../schema/ddl';
import type { Query } from './sql';

interface CatalogColumn {
  table: string;
  name: string;
  collation: string;
}

/** One column of a foreign key. */
interface ForeignKeyColumn {
  constraint: string;
  child: CatalogColumn;
  parent: CatalogColumn;
}

type FindColumn = (table: string, name: string) => CatalogColumn | undefined;

// Under lower_case_table_names, the catalog has table names in lower case.
const isSameTable = (catalogName: string, name: string): boolean =>
  catalogName === name || catalogName === name.toLowerCase();

/**
 * The statements that make `tables` match the migrations. A column in a foreign key cannot change its
 * collation, so those foreign keys, the application's included, are dropped and added again.
 */
export async function planMysqlRepair(project: Project, tables: TableDdl[], query: Query): Promise<string[]> {
  const columns = await query<CatalogColumn>(
    `SELECT CONCAT(table_name) AS \`table\`, CONCAT(column_name) AS name, CONCAT(collation_name) AS \`collation\`
     FROM information_schema.columns WHERE table_schema = DATABASE() AND collation_name IS NOT NULL
     ORDER BY table_name, ordinal_position`,
  );
  const findColumn: FindColumn = (table, name) =>
    columns.find((column) => isSameTable(column.table, table) && column.name === name);
  const references = await readForeignKeys(query, findColumn);

  const expectedCollations = new Map<CatalogColumn | undefined, string | undefined>();
  for (const table of tables) {
    for (const [name, collation] of table.columns)
      expectedCollations.set(findColumn(table.name, name), collation);
  }
  const shippedColumns = new Set(expectedCollations.keys());
  // The schema's relations count too: `db push` adds their columns, and then fails to add their foreign keys.
  for (const { child, parent } of [...references, ...listSchemaRelations(project, findColumn)]) {
    if (parent && shippedColumns.has(parent) && !shippedColumns.has(child)) {
      expectedCollations.set(child, expectedCollations.get(parent));
    }
  }
  const getCollation = (column: CatalogColumn): string => expectedCollations.get(column) ?? column.collation;
  for (const { constraint, child, parent } of references) {
    if (getCollation(child) === getCollation(parent)) continue;
    throw new CliError(
      'problem',
      `The foreign key ${constraint} joins ${child.table}.${child.name} (${getCollation(child)}) to ` +
        `${parent.table}.${parent.name} (${getCollation(parent)}), and their collations must be equal. ` +
        'Give that relation a column of its own. Nothing was changed.',
    );
  }
  const changedColumns = columns.filter((column) => getCollation(column) !== column.collation);
  const affectedReferences = references.filter(({ child }) => changedColumns.includes(child));
  for (const reference of affectedReferences) await assertExactMatches(query, reference);

  const drops: string[] = [];
  const alterations: string[] = [];
  const foreignKeys: string[] = [];
  const checks: string[] = [];
  const applicationTables = changedColumns
    .map(({ table }) => table)
    .filter((name) => !tables.some((table) => isSameTable(name, table.name)));
  for (const name of new Set([...tables.map((table) => table.name), ...applicationTables])) {
    const lines = await readTableDefinition(query, name);
    const findLine = (start: string): string | undefined =>
      lines.find((line) => line.startsWith(`${start} `));
    const findConstraint = (constraint: string): string | undefined =>
      findLine(`CONSTRAINT ${quoteName(constraint)}`);
    const alterTable = `ALTER TABLE ${quoteName(name)}`;
    const tableReferences = affectedReferences.filter(({ child }) => isSameTable(child.table, name));
    for (const constraint of new Set(tableReferences.map((reference) => reference.constraint))) {
      drops.push(`${alterTable} DROP FOREIGN KEY ${quoteName(constraint)}`);
      foreignKeys.push(`${alterTable} ADD ${findConstraint(constraint)}`);
    }
    const clauses = changedColumns
      .filter((column) => isSameTable(column.table, name))
      .map((column) => `MODIFY ${replaceCollation(findLine(quoteName(column.name))!, getCollation(column))}`);
    const table = tables.find((ddl) => ddl.name === name);
    if (table && !findLine(')')?.includes(`COLLATE=${table.collation}`)) {
      clauses.push(`DEFAULT CHARACTER SET utf8mb4 COLLATE ${table.collation}`);
    }
    if (clauses.length > 0) alterations.push(`${alterTable} ${clauses.join(', ')}`);
    for (const constraint of table?.droppedConstraints ?? []) {
      if (findConstraint(constraint)) drops.push(`${alterTable} DROP CONSTRAINT ${quoteName(constraint)}`);
    }
    for (const [constraint, statement] of table?.constraints ?? []) {
      if (!findConstraint(constraint)) checks.push(statement);
    }
  }
  // A row may violate a CHECK constraint, so those are added after the foreign keys are restored.
  return [...drops, ...alterations, ...foreignKeys, ...checks];
}

async function readTableDefinition(query: Query, table: string): Promise<string[]> {
  const [row] = await query<object>(`SHOW CREATE TABLE ${quoteName(table)}`);
  const definition = String(Object.values(row!)[1]);
  return definition.split('\n').map((line) => line.trim().replace(/,$/, ''));
}

async function readForeignKeys(query: Query, findColumn: FindColumn): Promise<ForeignKeyColumn[]> {
  const rows = await query<Record<'constraint' | 'table' | 'name' | 'parentTable' | 'parentColumn', string>>(
    `SELECT CONCAT(constraint_name) AS \`constraint\`, CONCAT(table_name) AS \`table\`, CONCAT(column_name) AS name,
       CONCAT(referenced_table_name) AS parentTable, CONCAT(referenced_column_name) AS parentColumn
     FROM information_schema.key_column_usage
     WHERE table_schema = DATABASE() AND referenced_table_schema = DATABASE()
     ORDER BY table_name, constraint_name, ordinal_position`,
  );
  return rows.flatMap(({ constraint, table, name, parentTable, parentColumn }) => {
    const [child, parent] = [findColumn(table, name), findColumn(parentTable, parentColumn)];
    return child && parent ? { constraint, child, parent } : [];
  });
}

function listSchemaRelations(project: Project, findColumn: FindColumn): Partial<ForeignKeyColumn>[] {
  return project.declarations.flatMap(({ dbName, fields }) =>
    [...fields.values()].flatMap((field) => {
      const getList = (label: string): string[] =>
        getItemValues(findArgument(findAttribute(field, 'relation'), label));
      return getList('fields').map((name, index) => ({
        child: findColumn(dbName, fields.get(name)?.dbName ?? name),
        parent: findColumn(field.type, getList('references')[index] ?? ''),
      }));
    }),
  );
}

/** A foreign key with a case-insensitive match, such as "mug" for "MUG", could not be added again. */
async function assertExactMatches(query: Query, { child, parent }: ForeignKeyColumn): Promise<void> {
  const [childColumn, parentColumn] = [`c.${quoteName(child.name)}`, `p.${quoteName(parent.name)}`];
  // A join, because MariaDB caches a subquery's result for all values that are equal under the collation.
  const [row] = await query<{ value: string }>(
    `SELECT ${childColumn} AS \`value\` FROM ${quoteName(child.table)} c LEFT JOIN ${quoteName(parent.table)} p
       ON ${childColumn} = ${parentColumn} AND CAST(${childColumn} AS BINARY) = CAST(${parentColumn} AS BINARY)
     WHERE ${childColumn} IS NOT NULL AND ${parentColumn} IS NULL ORDER BY CAST(${childColumn} AS BINARY) LIMIT 1`,
  );
  if (!row) return;
  throw new CliError(
    'problem',
    `${child.table}.${child.name} holds ${JSON.stringify(row.value)}, which has no exact match in ` +
      `${parent.table}.${parent.name}. Correct it, and run repair again. Nothing was changed.`,
  );
}
