import { performance } from 'node:perf_hooks';
import { OrderOnceError } from '../core/errors';
import type { Session } from '../store/dialect';
import type { Connection, Executor, TransactionExecutor } from '../store/executor';
import type { Change } from '../store/filter';
import type { Limits } from '../store/limits';
import type { StoreKind } from '../store/select-store';
import type { Store } from '../store/store';
import type { Table } from '../store/table';
import { Callback, type Attempt, type OpenTransaction } from './callback';
import type { Client } from './client';
import { commitListeners } from './commit-listeners';
import type { Database } from './database';
import type { Guard } from './guard';
import { translateOwnError } from './own-errors';

/** What work on our tables needs, in a transaction or in autocommit. */
export interface DataAccess {
  readonly store: Store;
  readonly session: Session;
}

/** The client, settings and tables on whose behalf statements are sent. */
export interface TransactionOwner {
  readonly client: Client;
  readonly database: Database;
  readonly tables: Table[];
  readonly settings: { readonly timeoutMs: number; readonly onBegin?: (tx: object) => unknown };
  readonly runsCodeAtBegin: boolean;
  /** Known once the tables have been checked. */
  getStoreKind(): StoreKind;
}

/** One open transaction: its guarded statements, its callbacks and its savepoints. */
export class Transaction implements OpenTransaction, DataAccess {
  readonly session: Session;
  /** The store for the owner's tables. Set before the work starts. */
  store!: Store;
  /** Set by work that has written nothing, so that its caller need not wait for the transaction to end. */
  needsNoCommit = false;
  /** The duration of the fastest statement so far. */
  roundTripMs = Infinity;
  sectionCleanups: (() => Promise<void>)[] | undefined;

  /** Sends our own statements through the guard. */
  readonly executor: Executor = {
    query: (sql, values) => this.sendThroughGuard(() => this.rawExecutor.query(sql, values)),
    execute: (sql, values) => this.sendThroughGuard(() => this.rawExecutor.execute(sql, values)),
    touchTable: (table) => this.sendThroughGuard(() => this.rawExecutor.touchTable(table)),
  };

  /** The application's `tx`. */
  private boundClient?: object;
  private savepointCount = 0;

  constructor(
    readonly owner: TransactionOwner,
    readonly attempt: Attempt,
    readonly limits: Limits,
    readonly guard: Guard,
    readonly rawExecutor: TransactionExecutor,
    connection: Connection | undefined,
  ) {
    const { dialect, driver } = owner.database;
    this.session = dialect.openSession({
      driver,
      executor: this.executor,
      limits,
      connection,
      runsCodeAtBegin: owner.runsCodeAtBegin,
      isAutocommit: false,
    });
  }

  /** Runs the transaction's work, after `onBegin` and the check of the owner's tables. */
  async start<Result>(hasCallback: boolean, work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    const { owner } = this;
    const runWork = async (): Promise<Result> => {
      if (owner.settings.onBegin) await this.runCallback(owner.settings.onBegin);
      this.store = await this.openStore(owner);
      return work(this);
    };
    await this.session.begin();
    return hasCallback || owner.runsCodeAtBegin ? this.withBoundClient(runWork) : runWork();
  }

  /** Runs the application's code. Every query that it sends on the client is part of this transaction. */
  runCallback<Result>(work: (tx: object, callback: Callback) => Result): Promise<Awaited<Result>> {
    return new Callback(this.attempt, 'application').run((callback) =>
      this.owner.client.runCallback(() => work(this.boundClient!, callback)),
    ) as Promise<Awaited<Result>>;
  }

  /** Runs `work` for `owner` inside a callback of this transaction, with none of its other operations in between. */
  runSection<Result>(
    owner: TransactionOwner,
    work: (access: DataAccess) => Promise<Result>,
  ): Promise<Result> {
    return this.guard.runSection(async () => {
      const { onBegin } = owner.settings;
      if (onBegin && onBegin !== this.owner.settings.onBegin) await this.runCallback(onBegin);
      const outerCleanups = this.sectionCleanups;
      this.sectionCleanups = [];
      try {
        const result = await work({ store: await this.openStore(owner), session: this.session });
        for (const cleanUp of this.sectionCleanups.toReversed()) await cleanUp();
        return result;
      } finally {
        this.sectionCleanups = outerCleanups;
      }
    });
  }

  runSavepoint<Result>(work: () => Promise<Result>): Promise<Result> {
    const savepoint =
      this.rawExecutor.getSavepoint() ??
      this.session.getSavepoint(`orderonce_${++this.savepointCount}`, this.rawExecutor);
    // With no way to undo only a part, a failure ends the whole transaction.
    return savepoint ? this.guard.runSavepoint(savepoint, work) : this.guard.runSection(work);
  }

  /** Runs `work` inside the client's own `$transaction`, which may set a tenant or wrap `tx` in a filter. */
  private async withBoundClient<Result>(work: () => Promise<Result>): Promise<Result> {
    let result: Promise<Result> | undefined;
    // A `$transaction` that retries or catches errors must neither repeat the work nor hide its failure.
    const runOnce = (tx: object): Promise<Result> => {
      this.boundClient ??= tx;
      return (result ??= work());
    };
    try {
      await new Callback(this.attempt, 'opening').run(() => this.owner.client.bindTransaction(runOnce));
    } catch (error) {
      // The work's own error comes first: a refusal or a `Fault` is not recognised once it is wrapped.
      await result;
      throw error;
    }
    if (result) return result;
    throw new OrderOnceError(
      'invalid_input',
      "The client's own $transaction returned without calling its callback.",
    );
  }

  private async openStore(owner: TransactionOwner): Promise<Store> {
    if (!owner.database.isChecked(owner.tables)) await owner.database.checkTables(this.session, owner.tables);
    const store = this.createStore(owner);
    if (commitListeners.size > 0) store.onSave = (changes) => void this.notifyAfterCommit(changes);
    return store;
  }

  private async notifyAfterCommit(changes: Change[]): Promise<void> {
    await this.attempt.ended;
    if (this.attempt.hasCommitted) for (const listener of commitListeners) listener(changes);
  }

  private createStore(owner: TransactionOwner): Store {
    const { session, limits } = this;
    const kind = owner.getStoreKind();
    if (kind === 'sql') return session.sqlStore!;
    return owner.client.createStore({
      session,
      limits,
      sqlStore: kind === 'intercepted' ? session.sqlStore : undefined,
      // Routing takes these through the guard, after any extensions.
      runCall: (call, interceptedCall) =>
        this.runOwnOperation(() => new Callback(this.attempt, 'store').run(call), interceptedCall),
    });
  }

  private sendThroughGuard<Result>(send: () => Promise<Result>): Promise<Result> {
    return this.runOwnOperation(() => this.guard.runOperation(send));
  }

  private async runOwnOperation<Result>(
    operation: () => Promise<Result>,
    interceptedCall?: string,
  ): Promise<Result> {
    // An earlier error of the application's would be rethrown by the guard, and must not be taken for ours.
    this.guard.assertUsable();
    const startedAt = performance.now();
    try {
      const result = await operation();
      this.roundTripMs = Math.min(this.roundTripMs, performance.now() - startedAt);
      return result;
    } catch (cause) {
      const { provider } = this.owner.database.driver;
      const error = translateOwnError(cause, {
        provider,
        mayWaitForLocks: this.session.mayWaitForLocks,
        interceptedCall,
      });
      if (error) this.guard.markRollbackOnly(error);
      throw error ?? cause;
    }
  }
}
