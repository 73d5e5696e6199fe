import type { Dialect } from './dialect';
import type { Driver, Model } from './driver';
import type { Table } from './table';

/**
 * - `sql`: the dialect's own statements.
 * - `intercepted`: the Prisma Client API, so that the application's extensions apply. Locks are taken in SQL.
 * - `client`: the Prisma Client API alone.
 */
export type StoreKind = 'sql' | 'intercepted' | 'client';

/**
 * Decides which store serves `tables`, whose models are known to exist. `preference` is the `store` option:
 * `portable` forces `client`, and `tuned` forces `sql` in place of `intercepted`.
 */
export function selectStore(
  tables: Table[],
  { driver, dialect }: { driver: Driver; dialect: Dialect },
  preference: 'tuned' | 'portable' | undefined,
  isIntercepted: boolean,
): StoreKind {
  const allowsSql = tables.every((table) => {
    const model = driver.models.get(table.name)!;
    return dialect.supportsSqlStore(model.fields.get(table.key[0]!)!) && !isCustomized(table, model);
  });
  if (preference === 'portable' || !allowsSql) return 'client';
  return isIntercepted && preference !== 'tuned' ? 'intercepted' : 'sql';
}

/** Whether the application has renamed our table or one of its columns, or added a field that only Prisma fills in. */
function isCustomized(table: Table, model: Model): boolean {
  if (table.isExternal) return false;
  return (
    model.dbName !== table.name ||
    table.columns.some(({ name }) => model.fields.get(name)!.dbName !== name) ||
    model.fields.values().some((field) => field.isUpdatedAt || field.hasClientDefault)
  );
}
