import type { ValueClasses } from '../core/serialization';
import type { Executor, TransactionExecutor } from './executor';

// To add a database:
//   1. List it here, under Prisma's name for it. The compiler then reports each table by `Provider` that lacks it:
//      the dialects, the error codes, the column types in scripts/schemas.ts, and the CLI's adapter, repair and
//      collation steps. Also review the CLI's smaller `provider ===` branches.
//   2. Subclass `Dialect` and `Session` in a directory of dialects/. Its rows can use the Client API store, as
//      SQL Server's do: an SQL store is only for speed.
//   3. Make dialects/server-error.ts find the server's errors, and list its driver's own in dialects/diagnose.ts.
//      An error that neither recognizes is not retried.
//   4. Copy a directory of prisma/, and set the provider in its schema.prisma and migration_lock.toml. Translate
//      the migrations under the same names, and run `npm run schemas`.
// `poolConfig` and orderonce/testing are optional. They support the providers of `DatabaseUrl` in dialects/url.ts.
export const PROVIDERS = ['postgresql', 'mysql', 'sqlserver'] as const;
export type Provider = (typeof PROVIDERS)[number];

export const ISOLATION_LEVELS = ['ReadCommitted', 'RepeatableRead', 'Serializable'] as const;
export type IsolationLevel = (typeof ISOLATION_LEVELS)[number];

/** A model as the application's schema declares it. */
export interface Model {
  name: string;
  /** The table's name in the database. */
  dbName: string;
  schema: string | undefined;
  fields: ReadonlyMap<string, ModelField>;
}

export interface ModelField {
  name: string;
  /** The column's name in the database. */
  dbName: string;
  /** Prisma's type, such as `Int`, without `?` or `[]`. */
  type: string;
  isList: boolean;
  /** The `Char` and the 36 of `@db.Char(36)`. */
  nativeType: string | undefined;
  length: number | undefined;
  isUpdatedAt: boolean;
  /** The client generates its default value, so the column has none. */
  hasClientDefault: boolean;
  /** It alone is a primary key, or a unique index over all rows. */
  isUnique: boolean;
}

/** One root Prisma client with its connection pool. Each Prisma API has one implementation. */
export interface Driver extends ValueClasses {
  readonly provider: Provider;
  /** By name. */
  readonly models: ReadonlyMap<string, Model>;
  /** Sends each statement on any connection of the pool. */
  readonly autocommit: Executor;
  /** Commits if `work` resolves and rolls back if it rejects. It has no timeout, and is never a savepoint. */
  runTransaction<Result>(
    options: { isolationLevel: IsolationLevel | undefined; maxWait?: number },
    work: (executor: TransactionExecutor) => Promise<Result>,
  ): Promise<Result>;
  /** The `schema` option of the client's adapter, or `fallback` if it has none. Undefined without an adapter. */
  getAdapterSchema(fallback: string): Promise<string | undefined>;
}
