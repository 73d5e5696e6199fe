import { readValue } from '../core/serialization';
import type { AdmissionOptions } from '../scheduling/admission';
import type { Call } from '../scheduling/call';
import type { IsolationLevel } from '../store/driver';
import type { Limits } from '../store/limits';
import { selectStore, type StoreKind } from '../store/select-store';
import type { Table } from '../store/table';
import { runInAutocommit } from './autocommit';
import { findCallback } from './callback';
import type { Client } from './client';
import { getDatabase, type Database } from './database';
import { retry, type CallOptions, type RetrySettings } from './retry';
import { TransactionRunner } from './runner';
import type { DataAccess, TransactionOwner, Transaction } from './transaction';

const MAX_PROBE_AFTER_MS = 5000;
/** Under `MAX_PROBE_AFTER_MS`, since the server cannot be probed about a transaction whose first statement is waiting. */
const MAX_LOCK_WAIT_MS = 2000;

export interface Settings extends RetrySettings {
  store?: 'tuned' | 'portable';
  onBegin?: (tx: object) => unknown;
}

export interface TransactionOptions extends AdmissionOptions {
  isolationLevel?: IsolationLevel;
  lockWaitMs?: number;
}

/** Returns the manager for the client that the running code reaches, or for the given one. */
export type GetManager = (client?: Client) => TransactionManager;

/** Runs transactions on a set of tables, with the settings of one `createOnce` or `createShop`, for one client. */
export class TransactionManager implements TransactionOwner {
  readonly database: Database;
  /** Whether each transaction runs the application's `onBegin` or its own `$transaction`. Either may write. */
  readonly runsCodeAtBegin: boolean;
  /** Whether a transaction depends on its caller's async context, and so cannot be shared with another caller. */
  readonly dependsOnCaller: boolean;
  private storeKind?: StoreKind;

  constructor(
    readonly client: Client,
    readonly settings: Settings,
    readonly tables: Table[],
    /** Whether an extension or a proxy sits in front of the model of an extensible table. */
    private readonly isIntercepted: boolean,
  ) {
    this.database = getDatabase(client.driver);
    this.runsCodeAtBegin = client.hasCustomTransaction || settings.onBegin !== undefined;
    this.dependsOnCaller = this.runsCodeAtBegin || client.hasQueryExtension || isIntercepted;
  }

  getStoreKind(): StoreKind {
    return (this.storeKind ??= selectStore(
      this.tables,
      this.database,
      this.settings.store,
      this.isIntercepted,
    ));
  }

  /** For a worker's maintenance of our own tables: it has no tenant to give `onBegin`. */
  withoutOnBegin(): TransactionManager {
    if (!this.settings.onBegin) return this;
    return new TransactionManager(
      this.client,
      { ...this.settings, onBegin: undefined },
      this.tables,
      this.isIntercepted,
    );
  }

  /** Parses a stored value. */
  readValue(text: string): Promise<unknown> {
    return readValue(text, this.database.driver);
  }

  /** One attempt for `calls`, once it is admitted. It rolls back if all of them end first. */
  runTransaction<Result>(
    calls: Call[],
    options: TransactionOptions,
    work: (tx: Transaction) => Promise<Result>,
  ): Promise<Result> {
    // Not an async function, whose frame would add to the memory of every waiting call.
    return this.database.admission.acquire(calls[0]!, options).then(async (permit) => {
      const startWork = async (tx: Transaction): Promise<Result> => {
        permit.markStarted();
        for (const call of calls) call.reachedServer = true;
        cancelIfAbandoned();
        tx.guard.assertUsable();
        return tx.start(options.callbackOf !== undefined, work);
      };
      const onCommit = (): void => calls.forEach((call) => (call.mayHaveCommitted = true));
      const limits = this.getLimits(calls, options);
      const runner = new TransactionRunner(this, limits, startWork, { onCommit });
      const cancelIfAbandoned = (): void => {
        if (calls.every((call) => call.isSettled))
          runner.cancel(new Error('The call has ended, so its transaction is rolled back.'));
      };
      for (const call of calls) call.cancelAttempt = cancelIfAbandoned;
      try {
        const result = await runner.start();
        permit.release();
        return result;
      } catch (error) {
        permit.release({ error });
        throw error;
      }
    });
  }

  /** For work that is safe to repeat without a request id: a read, or an idempotent write. */
  runTransactionWithRetry<Result>(
    options: CallOptions<Result> & TransactionOptions,
    work: (tx: Transaction) => Promise<Result>,
  ): Promise<Result> {
    return retry(this.settings, options, (call) => this.runTransaction([call], options, work));
  }

  /**
   * One attempt at repeatable work that makes one Store call, which saves BEGIN and COMMIT where the database allows.
   * A retry always has a transaction, which can tell a slow connection from a dead one and replace it.
   */
  async runInAutocommitIfPossible<Result>(
    calls: Call[],
    options: TransactionOptions & { access: 'read' | 'write' },
    work: (access: DataAccess) => Promise<Result>,
  ): Promise<Result> {
    const { database } = this;
    const limits = this.getLimits(calls, options);
    const isFirstAttempt = calls.every(({ attempt }) => attempt === 1);
    const tryAutocommit = isFirstAttempt && this.supportsAutocommit(options.access);
    if (tryAutocommit) {
      const outcome = await database.admission.runAutocommitStatement(calls[0]!, options, () => {
        if (options.access === 'write')
          for (const call of calls) call.reachedServer = call.mayHaveCommitted = true;
        return runInAutocommit(database, limits, work);
      });
      if (outcome) return outcome.result;
    }
    const isUrgent = options.isUrgent || tryAutocommit;
    return this.runTransaction(calls, { ...options, isUrgent }, async (tx) => {
      // PostgreSQL waits for a statement's table locks before it evaluates the part that sets the lock timeout.
      if (tryAutocommit || !isFirstAttempt) await tx.session.setLimits();
      return work(tx);
    });
  }

  /** A read of one Store call. Inside a callback it uses that transaction, since the pool may have no other connection. */
  read<Result>(
    options: CallOptions<Result> & TransactionOptions,
    work: (access: DataAccess) => Promise<Result>,
  ): Promise<Result> {
    const tx = this.findTransaction();
    if (tx) return tx.runSection(this, work);
    return retry(this.settings, options, (call) =>
      this.runInAutocommitIfPossible([call], { ...options, access: 'read' }, work),
    );
  }

  /** The transaction of the running callback, if it is on this database. */
  findTransaction(): Transaction | undefined {
    const callback = findCallback(this.client.root);
    return callback?.isRunning() ? (callback.attempt.transaction as Transaction) : undefined;
  }

  private supportsAutocommit(access: 'read' | 'write'): boolean {
    const { database } = this;
    if (this.runsCodeAtBegin || !database.dialect.supportsAutocommit(access)) return false;
    return database.isChecked(this.tables) && this.getStoreKind() === 'sql';
  }

  private getLimits(calls: Call[], options: TransactionOptions): Limits {
    const { timeoutMs } = this.settings;
    const idleTimeoutMs = Math.ceil(timeoutMs / (options.callbackOf === undefined ? 6 : 3));
    return {
      isolationLevel: options.isolationLevel ?? 'ReadCommitted',
      startTimeoutMs: Math.ceil(timeoutMs * this.database.dialect.startTimeoutRatio),
      probeAfterMs: Math.min(idleTimeoutMs, MAX_PROBE_AFTER_MS),
      idleTimeoutMs,
      lockWaitMs: Math.min(options.lockWaitMs ?? Infinity, Math.ceil(idleTimeoutMs / 5), MAX_LOCK_WAIT_MS),
      isRetry: calls.some((call) => call.lastFault),
      suspectsOrphan: calls.some((call) => call.lastFault?.reason === 'lock_timeout'),
    };
  }
}

/** `getClient` is called in each caller's context, since the application's client may be a proxy that picks a tenant's. */
export function createManagerGetter(
  getClient: () => Client,
  settings: Settings,
  tables: Table[],
): GetManager {
  const directManagers = new WeakMap<Client, TransactionManager>();
  const interceptedManagers = new WeakMap<Client, TransactionManager>();
  return (client = getClient()) => {
    // A proxy may give one caller the bare client, and the next a filter around the same client.
    const isIntercepted = tables.some((table) => client.isIntercepted(table));
    return (isIntercepted ? interceptedManagers : directManagers).getOrInsertComputed(
      client,
      () => new TransactionManager(client, settings, tables, isIntercepted),
    );
  };
}
