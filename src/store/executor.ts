import type { Table } from './table';

/**
 * Sends statements, in a transaction or in autocommit. `values` are plain JSON. On PostgreSQL every value
 * is a string or null, and so is every column of a result.
 */
export interface Executor {
  /** In the rows a timestamp is a string, and a 64-bit integer is a string or a bigint. */
  query<Row = Record<string, unknown>>(sql: string, values?: unknown[]): Promise<Row[]>;
  /** Returns the number of affected rows. */
  execute(sql: string, values?: unknown[]): Promise<number>;
  /** Reads no rows of `table`, in the schema where the application's own queries would find it. */
  touchTable(table: Table): Promise<void>;
}

export interface TransactionExecutor extends Executor {
  /** The client's own savepoint, if it has savepoints. */
  getSavepoint(): Savepoint | undefined;
}

export interface Savepoint {
  create(): Promise<unknown>;
  release(): Promise<unknown>;
  rollBack(): Promise<unknown>;
}

/** The connection that a pool made from `poolConfig` gave to one transaction. */
export interface Connection {
  /**
   * Closes the socket, so that pending statements reject at once and the pool opens another. It does
   * nothing once the pool has given the connection to another borrower.
   */
  destroy(): void;
  /** The `?schema=` of the URL given to `poolConfig`, if any. */
  readonly schema?: string;
  /** PostgreSQL: reports the backend that the transaction reached, which shows whether a pooler is in between. */
  noteBackend?(pid: number): void;
  /**
   * PostgreSQL: sends a query straight to the driver, or returns undefined if the transaction has ended. If the
   * query fails, `sendThroughPrisma` is called and fails with the same error, so the error thrown is Prisma's own.
   */
  query?(
    sql: string,
    values: unknown[],
    sendThroughPrisma: () => Promise<unknown>,
  ): Promise<object[]> | undefined;
}
