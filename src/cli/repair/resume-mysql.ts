// DDL is not transactional on MySQL and MariaDB, so an upgrade's migration can be partially applied.
import type { Query } from './sql';

/** The first statement of migration 0003. Its last statement restores the column's name. */
const DISABLE_ORDERS = /ALTER TABLE `(\w+)` RENAME COLUMN `scope` TO `upgrading`/;
const CREATE_OBJECT = /^CREATE (?:TABLE|(?:UNIQUE )?INDEX) `(\w+)`/gm;

const SELECT_OBJECT_NAMES = `SELECT LOWER(CONCAT(table_name, '.', column_name)) AS name
    FROM information_schema.columns WHERE table_schema = DATABASE()
  UNION ALL SELECT LOWER(constraint_name) FROM information_schema.table_constraints WHERE constraint_schema = DATABASE()
  UNION ALL SELECT LOWER(index_name) FROM information_schema.statistics WHERE table_schema = DATABASE()
  UNION ALL SELECT LOWER(table_name) FROM information_schema.tables WHERE table_schema = DATABASE()`;

const listCreatedObjects = (sql: string): string[] =>
  Array.from(sql.matchAll(CREATE_OBJECT), (match) => match[1]!);

/** The statements that complete a partially applied migration, or `undefined` for any other. */
export async function findRemainingSql(migrationSql: string, query: Query): Promise<string | undefined> {
  const names = new Set((await query<{ name: string }>(SELECT_OBJECT_NAMES)).map(({ name }) => name));
  const hasObject = (name: string): boolean => names.has(name.toLowerCase());
  const orderTable = DISABLE_ORDERS.exec(migrationSql)?.[1];
  const objects = listCreatedObjects(migrationSql);
  const isPartial = orderTable
    ? hasObject(`${orderTable}.upgrading`)
    : objects.some(hasObject) && !objects.every(hasObject);
  if (!isPartial) return undefined;
  // In 0003 no order has changed since, so the updates are idempotent, and foreign keys are dropped and added again.
  return migrationSql
    .split(/(?<=;)\n\n/)
    .filter((statement) => !isStatementApplied(statement, hasObject, !orderTable))
    .join('\n\n')
    .replace('INSERT INTO', 'INSERT IGNORE INTO');
}

function isStatementApplied(
  statement: string,
  hasObject: (name: string) => boolean,
  keepsForeignKeys: boolean,
): boolean {
  if (DISABLE_ORDERS.test(statement) || statement.startsWith('DEALLOCATE')) return true;
  const dropped = /DROP (?:CONSTRAINT|FOREIGN KEY|INDEX) `(\w+)`/.exec(statement)?.[1];
  if (dropped) return !hasObject(dropped);
  const added =
    listCreatedObjects(statement)[0] ??
    (keepsForeignKeys ? /ADD CONSTRAINT `(\w+)`/ : /ADD CONSTRAINT `(\w+_check)`/).exec(statement)?.[1] ??
    /`(\w+)`\s+ADD COLUMN `(\w+)`/.exec(statement)?.slice(1).join('.');
  return added !== undefined && hasObject(added);
}
