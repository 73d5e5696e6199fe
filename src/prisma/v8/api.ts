// The members of Prisma 8's public types that this directory uses, under Prisma's names for them.
// They are declared here so that an application on Prisma 6 or 7 installs nothing of Prisma 8.
import type { Contract } from './contract';

export interface SqlRequest {
  sql: string;
  params?: readonly unknown[];
}

export interface SqlQueryable {
  query(request: SqlRequest): AsyncIterable<unknown>;
  /** If it is missing or returns undefined, Prisma calls `query`. */
  queryAll?(request: SqlRequest): Promise<unknown> | undefined;
  execute(request: SqlRequest): Promise<{ affectedRows: number }>;
}

export interface SqlTransaction extends SqlQueryable {
  commit(): Promise<void>;
  rollback(): Promise<void>;
  savepoint(name: string): Promise<SqlTransaction>;
}

export interface SqlConnection extends SqlQueryable {
  beginTransaction(options?: { isolationLevel?: string }): Promise<SqlTransaction>;
  release(): Promise<void>;
  destroy(reason?: unknown): Promise<void>;
}

export interface SqlDriver extends SqlQueryable {
  acquireConnection(): Promise<SqlConnection>;
}

export type TransactionWork = (tx: object) => PromiseLike<unknown>;

export interface TransactionOptions {
  isolationLevel?: string;
  /** Null disables the client's default. */
  timeout?: number | null;
}

export interface PostgresClient {
  contract: Contract;
  /** One object for each client, shared by its copies and proxies. */
  context: {
    contractCodecs: {
      forCodecRef(reference: { codecId: string }): { fromWire(wire: string, context: object): unknown };
    };
  };
  stack: { driver: { create(): SqlDriver } };
  transaction(work: TransactionWork, options?: TransactionOptions): Promise<unknown>;
}
