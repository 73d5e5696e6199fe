import type { Model } from '../../store/driver';
import type { Executor, TransactionExecutor } from '../../store/executor';
import type { Table } from '../../store/table';
import type { Callback } from '../../transaction/callback';
import { quoteName } from '../../dialects/postgresql/builder';
import type { SqlQueryable, SqlTransaction } from './api';

type Models = ReadonlyMap<string, Model>;

/** Sends statements straight to Prisma's driver. They need no plan and no codec, and middleware does not see them. */
export abstract class SqlExecutor implements Executor {
  constructor(private readonly models: Models) {}

  query<Row>(sql: string, params: unknown[] = []): Promise<Row[]> {
    return this.send((target) => Array.fromAsync(target.query({ sql, params }))) as Promise<Row[]>;
  }

  async execute(sql: string, params: unknown[] = []): Promise<number> {
    return (await this.send((target) => target.execute({ sql, params }))).affectedRows;
  }

  async touchTable({ name }: Table): Promise<void> {
    const { schema, dbName } = this.models.get(name)!;
    await this.execute(
      `SELECT FROM ${schema ? `${quoteName(schema)}.` : ''}${quoteName(dbName)} WHERE false`,
    );
  }

  protected abstract send<Result>(statement: (target: SqlQueryable) => Promise<Result>): Promise<Result>;
}

/** One of our transactions. */
export class SqlTransactionExecutor extends SqlExecutor implements TransactionExecutor {
  /** The driver's transaction, past routing and the guard. Set at BEGIN. */
  transaction: SqlTransaction | undefined;
  /** The `tx` that Prisma made for it. */
  tx!: object;
  /** The callback that `tx` is bound to, once the application has been given it. */
  callback: Callback | undefined;

  // A savepoint of Prisma's own would make the enclosing `tx` throw until it ends, where the guard queues its queries.
  getSavepoint(): undefined {
    return undefined;
  }

  protected async send<Result>(statement: (target: SqlQueryable) => Promise<Result>): Promise<Result> {
    // Prisma's driver would send it on a connection that is back in the pool.
    if (!this.transaction)
      throw new Error('This transaction has ended. Await every query inside its callback.');
    return statement(this.transaction);
  }
}
