import { ServerClock } from './clock';
import type { Driver, IsolationLevel, ModelField } from './driver';
import type { Connection, Executor, Savepoint } from './executor';
import type { Lookup } from './filter';
import type { Limits } from './limits';
import type { Store } from './store';
import type { Table } from './table';

/** One kind of database. An instance serves one root client, and caches what it learns about the server. */
export abstract class Dialect {
  readonly clock = new ServerClock();
  /** The fraction of `timeoutMs` that an attempt may spend waiting for a connection. */
  readonly startTimeoutRatio: number = 1 / 6;
  /** The level at which all reads of a transaction agree. With none, `Session.lockTables` does that. */
  abstract readonly snapshotIsolation: IsolationLevel | undefined;

  /** Whether the dialect has an SQL store, and that store can look rows up by `key`. */
  abstract supportsSqlStore(key: ModelField): boolean;

  abstract openSession(context: SessionContext): Session;

  /** Whether the SQL store may send work of one statement without BEGIN and COMMIT. */
  supportsAutocommit(_access: 'read' | 'write'): boolean {
    return true;
  }

  /** The level to pass to BEGIN, or undefined if the server's default is known to be `requested`. */
  resolveIsolation(requested: IsolationLevel): IsolationLevel | undefined {
    return requested;
  }
}

export interface SessionContext {
  driver: Driver;
  executor: Executor;
  limits: Limits;
  isAutocommit: boolean;
  /** Known only with `poolConfig`, and only in a transaction. */
  connection: Connection | undefined;
  /** Whether application code, such as `onBegin`, runs before the first statement of ours. */
  runsCodeAtBegin: boolean;
}

/** A dialect's state in one transaction. The methods that are not abstract are right for most databases. */
export abstract class Session<ServerState = unknown> {
  /** The dialect's SQL store. Without one, rows go through the Prisma Client API. */
  abstract readonly sqlStore: Store | undefined;
  /** Statements that roll back and make the server close the connection, so that the pool opens another. */
  abstract readonly disconnectStatements: readonly string[];
  /** False if a write may report 0 rows whatever it did. */
  readonly supportsRowCounts: boolean = true;
  /** Whether the application can make a setting that lasts until the end of the transaction. */
  readonly supportsLocalSettings: boolean = false;
  /** Whether a plain read of a row that this transaction has locked may return an older version. */
  readonly mayReadStaleRows: boolean = false;
  /** Set if the caller must wait for the end of the transaction even though it wrote nothing. */
  mustCommit = false;
  /** Set once a statement of ours has requested a lock. A statement timeout then counts as a lock timeout. */
  mayWaitForLocks = false;
  /** Set in autocommit if the result cannot be trusted on this server. The work is repeated in a transaction. */
  needsTransaction = false;
  /** Set while session variables are changed. The runner then sends COMMIT or ROLLBACK itself, and then this. */
  restoreStatement: string | undefined;

  constructor(
    protected readonly context: SessionContext,
    readonly clock: ServerClock,
    /** What the sessions of one dialect share. */
    protected readonly server: ServerState,
  ) {}

  /**
   * Sets the server-side timeouts that free the locks of a client that has disappeared. Called before each
   * statement that the session did not build, with `lockWaitMs` if that statement may wait for a lock.
   */
  abstract setLimits(lockWaitMs?: number): Promise<void>;

  /** Describes the problem, if the database or `tables` are configured in a way that would give wrong results. */
  abstract findSetupProblem(tables: Table[]): Promise<string | undefined>;

  /** Throws if the application's raw `sql` would commit or roll back the transaction. */
  abstract checkStatement(sql: string): void | Promise<void>;

  abstract listConstraintNames(): Promise<string[]>;

  /** Asks the server, through `probe`, whether it is still executing this transaction. Undefined if unknown. */
  abstract isExecuting(probe: Executor): Promise<boolean | undefined>;

  /** The server's current time in milliseconds. It sends a statement only if the session has sent none. */
  async getServerTime(): Promise<number> {
    await this.setLimits();
    return this.clock.getTime();
  }

  /** Runs before anything else, `onBegin` included. */
  async begin(): Promise<void> {}

  /** Waits for row locks, where statements of the Client API cannot be given a lock timeout. */
  async waitForRows(_lookup: Lookup, _lockWaitMs: number): Promise<void> {}

  /** Blocks writers of `tables` until the transaction ends, where there is no snapshot isolation. */
  async lockTables(_tables: Table[]): Promise<void> {}

  /** Makes the COMMIT wait until a row that was only read is as durable as one that was written. */
  async waitForReplication(_lookup: Lookup): Promise<void> {}

  /** For a client that has no savepoints of its own. Undefined if `executor` could not send these statements. */
  getSavepoint(name: string, executor: Executor): Savepoint | undefined {
    return {
      create: () => executor.execute(`SAVEPOINT ${name}`),
      release: () => executor.execute(`RELEASE SAVEPOINT ${name}`),
      rollBack: () => executor.execute(`ROLLBACK TO SAVEPOINT ${name}`),
    };
  }
}
