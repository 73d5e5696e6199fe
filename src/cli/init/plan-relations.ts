// MySQL and SQL Server reject a foreign key between columns with different collations, and a Prisma schema
// cannot set one. So `init` adds the collation to the user's latest migration. That migration cannot have
// been applied in its present form, which is why it may be modified.
import { parseSchema } from '../../prisma/schema-parser';
import type { Provider } from '../../store/driver';
import { formatPath } from '../project/paths';
import type { Project } from '../project/project';
import { parseTableDdl, replaceCollation } from '../schema/ddl';
import { findMigratedPrefix, isShippedCopy, type HistoryEntry } from '../schema/history';
import { listMigrations, readInstalledParts } from '../schema/parts';
import { createInitError, type FileChange } from './file-changes';

const MYSQL_COLLATION = 'utf8mb4_bin';
const SQL_SERVER_COLLATION = 'Latin1_General_100_BIN2';

const FOREIGN_KEY =
  /^ALTER TABLE (\S*?(\w+)\W) ADD CONSTRAINT \S+ FOREIGN KEY \((.*?)\) REFERENCES \S*?(\w+)\W\((.*?)\)/gm;

/** One column of a foreign key in the user's latest migration. */
interface Reference {
  /** The statement that adds the foreign key. */
  statement: string;
  quotedTable: string;
  table: string;
  column: string;
  parentTable: string;
  parentColumn: string;
}

/** Returns the migration's SQL with the collation of `reference.column` set, or unchanged if it needs none. */
type CollationSetter = (sql: string, reference: Reference) => string;

/** Undefined where a foreign key may have another collation than the column that it references. */
const SETTER_FACTORIES: Record<Provider, typeof createSqlServerSetter | undefined> = {
  postgresql: undefined,
  mysql: createMysqlSetter,
  sqlserver: createSqlServerSetter,
};

export function planRelations(project: Project, history: HistoryEntry[]): FileChange[] {
  const latest = history.findLast((entry) => !isShippedCopy(entry));
  const createSetter = SETTER_FACTORIES[project.provider];
  if (!createSetter || !latest || findMigratedPrefix(history) === undefined) return [];
  const setCollation = createSetter(project, history, latest);
  let content = latest.sql;
  const changedColumns = new Set<string>();
  for (const reference of parseReferences(latest.sql)) {
    const name = `${reference.table}.${reference.column}`;
    const updated = changedColumns.has(name) ? content : setCollation(content, reference);
    if (updated !== content) changedColumns.add(name);
    content = updated;
  }
  if (changedColumns.size === 0) return [];
  const note = `set the collation of ${[...changedColumns].join(', ')}`;
  return [{ action: 'updated', path: latest.file, content, note }];
}

function parseReferences(sql: string): Reference[] {
  return [...sql.matchAll(FOREIGN_KEY)].flatMap(
    ([statement, quotedTable, table, columns, parentTable, keys]) =>
      columns!.match(/\w+/g)!.map((column, index) => ({
        statement,
        quotedTable: quotedTable!,
        table: table!,
        column,
        parentTable: parentTable!,
        parentColumn: keys!.match(/\w+/g)![index]!,
      })),
  );
}

const insertBefore = (sql: string, statement: string, addition: string): string =>
  sql.replace(statement, () => `${addition};\n${statement}`);

/** The statements of the history that create or alter `table`. */
const listTableStatements = (history: HistoryEntry[], table: string): string[] =>
  history
    .flatMap(({ sql }) => sql.split(/;\s*$/m))
    .filter((sql) => new RegExp(`(CREATE|ALTER) TABLE \\S*\\b${table}\\b`, 'i').test(sql));

function createMysqlSetter(project: Project, history: HistoryEntry[]): CollationSetter {
  const shippedTables = parseTableDdl(project.provider, listMigrations(readInstalledParts(project)));
  return (sql, { statement, quotedTable, table, column, parentTable, parentColumn }) => {
    const parent = shippedTables.find(({ name }) => name === parentTable);
    if (parent?.columns.get(parentColumn) !== MYSQL_COLLATION) return sql;
    const allStatements = listTableStatements(history, table);
    // In orderonce's own tables, a new column gets Prisma's collation only after migration 0003.
    const startIndex = allStatements.findIndex((text) => text.includes('COLLATE utf8mb4_unicode_ci'));
    const statements = startIndex < 0 ? [] : allStatements.slice(startIndex);
    const hasCollation = statements.some(
      (text) =>
        text.includes(MYSQL_COLLATION) &&
        (text.includes(column) || /CONVERT|DEFAULT (CHAR|COLLATE)/i.test(text)),
    );
    const definition = statements
      .join('\n')
      .match(new RegExp(`\`${column}\` (VAR)?CHAR\\(.*`, 'g'))
      ?.at(-1);
    if (hasCollation || !definition) return sql;
    const modified = replaceCollation(definition.replace(/,?\s*$/, ''), MYSQL_COLLATION);
    return insertBefore(sql, statement, `ALTER TABLE ${quotedTable} MODIFY ${modified}`);
  };
}

function createSqlServerSetter(
  project: Project,
  history: HistoryEntry[],
  latest: HistoryEntry,
): CollationSetter {
  const shippedModels = readInstalledParts(project).flatMap(({ models }) => parseSchema(models));
  return (sql, { statement, quotedTable, table, column, parentTable, parentColumn }) => {
    const length = shippedModels.find(({ name }) => name === parentTable)?.fields.get(parentColumn)?.length;
    const pattern = new RegExp(`\\[${column}\\] (N?(?:VAR)?CHAR\\(\\w+\\))( COLLATE)?( NOT NULL)?`);
    const findDefinition = (entries: HistoryEntry[]): string | undefined =>
      listTableStatements(entries, table).findLast((text) => pattern.test(text));
    const [, type, collate, notNull = ''] = pattern.exec(findDefinition(history) ?? '') ?? [];
    if (!length || !type || collate) return sql;
    if (type !== `NVARCHAR(${length})`) {
      throw createInitError(
        `${table}.${column} is ${type}, and a foreign key to ${parentTable}.${parentColumn} requires NVARCHAR(${length}). ` +
          `Add @db.NVarChar(${length}) to the field, delete ${formatPath(latest.file)}, and create that migration again.`,
      );
    }
    const definition = `[${column}] ${type} COLLATE ${SQL_SERVER_COLLATION}${notNull}`;
    // ALTER COLUMN fails on an indexed column, so a definition in this migration is edited in place.
    const original = findDefinition([{ ...latest, sql }]);
    if (original) return sql.replace(original, () => original.replace(pattern, definition));
    return insertBefore(sql, statement, `ALTER TABLE ${quotedTable} ALTER COLUMN ${definition}`);
  };
}
