import type { Session } from '../store/dialect';
import type { Driver } from '../store/driver';
import type { Limits } from '../store/limits';
import type { Store } from '../store/store';
import type { Table } from '../store/table';

/** The application's Prisma client as one caller reaches it, with its extensions and proxies. */
export interface Client {
  /** Clients with the same root share a pool, a driver and a database. */
  readonly root: object;
  readonly driver: Driver;
  readonly hasQueryExtension: boolean;
  /** Whether the application has replaced `$transaction`, whose code must then run in every transaction. */
  readonly hasCustomTransaction: boolean;
  /** Whether the table is extensible, and an extension or a proxy sits in front of its model. */
  isIntercepted(table: Table): boolean;
  /** Calls `work` with the client's own `tx`, bound to the transaction of the running callback. */
  bindTransaction(work: (tx: object) => Promise<unknown>): Promise<unknown>;
  /** Runs an application's callback. When it settles, every query that the callback started has reached the guard. */
  runCallback<Result>(work: () => Result): Result | Promise<Awaited<Result>>;
  /** The store that uses the Prisma Client API. */
  createStore(context: ClientStoreContext): Store;
}

export interface ClientStoreContext {
  session: Session;
  limits: Limits;
  /** For locks, if the tables may be reached in SQL. */
  sqlStore: Store | undefined;
  /** Runs a Client API call in the transaction. `interceptedCall` names one that passes through extensions. */
  runCall<Result>(call: () => Promise<Result>, interceptedCall?: string): Promise<Result>;
}
