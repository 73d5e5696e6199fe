import type { Provider } from '../../store/driver';
import type { Migration } from './parts';

/** The properties of a table that orderonce's migrations set and a Prisma schema cannot express. */
export interface TableDdl {
  name: string;
  /** On MySQL, the table's default collation. */
  collation?: string;
  /** Each string column's collation. */
  columns: Map<string, string>;
  /** The statement that adds each CHECK constraint and foreign key. */
  constraints: Map<string, string>;
  /** CHECK constraints of earlier releases that a later migration drops. */
  droppedConstraints: Set<string>;
}

export const listCreatedTables = (sql: string): string[] =>
  Array.from(sql.matchAll(/CREATE TABLE [^(]*?(\w+)\W*\(/gi), (match) => match[1]!);

/** Derived from the migrations, so that a repaired table cannot differ from a migrated one. */
export function parseTableDdl(provider: Provider, migrations: Migration[]): TableDdl[] {
  const tables = new Map<string, TableDdl>();
  const script = migrations.map(({ sql }) => sql).join('\n');
  for (const [statement, name] of script.matchAll(/(?:CREATE|ALTER) TABLE \W(\w+)[^;']*(?:'\w+'[^;']*)*/g)) {
    const table = tables.getOrInsert(name!, {
      name: name!,
      columns: new Map(),
      constraints: new Map(),
      droppedConstraints: new Set(),
    });
    table.collation = /DEFAULT CHARACTER SET \w+ COLLATE (\w+)/.exec(statement)?.[1] ?? table.collation;
    for (const [, column, options] of statement.matchAll(/[`"](\w+)[`"] (?:\w*CHAR|\w*TEXT)\b([^,]*)/g)) {
      const collation = /COLLATE "?(\w+)/.exec(options!)?.[1] ?? (provider === 'mysql' && table.collation);
      if (collation) table.columns.set(column!, collation);
    }
    const dropped = /DROP CONSTRAINT (?:IF EXISTS )?\W(\w+_check)/.exec(statement)?.[1];
    if (dropped && table.constraints.delete(dropped)) table.droppedConstraints.add(dropped);
    // A statement may have several clauses, each at the start of a line.
    for (const [clause, constraint] of statement.matchAll(
      /ADD CONSTRAINT \W(\w+_(?:check|fkey))[^]*?(?=,\n {4}[A-Z]|$)/g,
    )) {
      table.constraints.set(constraint!, `${/^ALTER TABLE \S+/.exec(statement)![0]} ${clause}`);
      table.droppedConstraints.delete(constraint!);
    }
  }
  return [...tables.values()];
}

/** Replaces the collation in a MySQL column definition. */
export const replaceCollation = (definition: string, collation: string): string =>
  definition.replace(
    /^(`(?:[^`]|``)+` \w+(?:\(\d+\))?)( CHARACTER SET \w+)?( COLLATE \w+)?/,
    `$1 CHARACTER SET utf8mb4 COLLATE ${collation}`,
  );
