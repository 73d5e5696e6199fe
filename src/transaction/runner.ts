import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { Fault } from '../core/faults';
import { endWatch, watchConnection } from '../dialects/connection';
import { toFault } from '../dialects/diagnose';
import type { Connection, TransactionExecutor } from '../store/executor';
import type { Limits } from '../store/limits';
import { Attempt } from './callback';
import { Guard } from './guard';
import { Transaction, type TransactionOwner } from './transaction';
import { Watchdog, type WatchdogTarget } from './watchdog';

/** Thrown to make Prisma release the connection without a COMMIT of its own. */
const SKIP_COMMIT = new Error('The transaction has ended.');

/** One Prisma interactive transaction, from the wait for a connection to its end. */
export class TransactionRunner<Result> implements WatchdogTarget {
  private readonly resolvers = Promise.withResolvers<Result>();

  /**
   * Known before the statements that release the connection, and not changed by their failure. The caller
   * still waits for those: after its `$disconnect()` they would make Prisma open a new pool.
   */
  private decision?: { result: Result } | { error: unknown };
  private readonly watchdog: Watchdog;
  private readonly guard: Guard;
  private startTimer?: NodeJS.Timeout;
  private connection?: Connection;
  private tx?: Transaction;
  private isCancelled = false;

  constructor(
    private readonly owner: TransactionOwner,
    private readonly limits: Limits,
    private readonly work: (tx: Transaction) => Promise<Result>,
    private readonly hooks: { onCommit?(): void; isProbe?: boolean },
  ) {
    this.watchdog = new Watchdog(limits, this);
    this.guard = new Guard(
      (statement) => this.watchdog.watchStatement(statement),
      (error) => this.toFault(error),
    );
  }

  /** Rejects with a `Fault` if another attempt could succeed. It does not wait for a dead connection. */
  start(): Promise<Result> {
    const onStartTimeout = (): void => this.cancel(new Fault(this.connection ? 'stalled' : 'pool'));
    this.startTimer = setTimeout(onStartTimeout, this.limits.startTimeoutMs).unref();
    void this.run();
    return this.resolvers.promise;
  }

  /** Settles the promise of `start`. The transaction rolls back once its running operation has ended, unless COMMIT has been sent. */
  cancel(reason: Error): void {
    this.isCancelled = true;
    this.guard.cancel(reason);
    this.settleOutcome(reason);
  }

  sendHeartbeat(): Promise<unknown> | undefined {
    if (!this.tx || this.isCancelled) return undefined;
    // After a swallowed error PostgreSQL rejects the statement, which still resets its idle timer.
    return this.tx.rawExecutor.execute('SELECT 1').catch((error: unknown) => {
      const fault = this.toFault(error);
      if (fault) this.guard.cancel(fault);
    });
  }

  async probeServer(): Promise<boolean | undefined> {
    const session = this.tx?.session;
    if (!session || this.isCancelled || this.hooks.isProbe) return false;
    const limits = {
      ...this.limits,
      isolationLevel: 'ReadCommitted' as const,
      startTimeoutMs: this.limits.idleTimeoutMs,
    };
    const probe = new TransactionRunner(this.owner, limits, (tx) => session.isExecuting(tx.executor), {
      isProbe: true,
    });
    return probe.start().catch(() => undefined);
  }

  onUnresponsive(): void {
    this.cancel(new Fault('stalled'));
    this.connection?.destroy();
  }

  private async run(): Promise<void> {
    const { dialect, driver } = this.owner.database;
    const options = { isolationLevel: dialect.resolveIsolation(this.limits.isolationLevel) };
    const onConnection = (connection: Connection): void => {
      this.connection = connection;
      this.watchdog.setWaiting(true);
    };
    try {
      const result = await watchConnection(onConnection, () =>
        driver.runTransaction(options, (executor) => this.runWork(executor)),
      );
      this.resolvers.resolve(result);
    } catch (error) {
      const cause =
        this.decision && 'error' in this.decision ? this.decision.error : (this.toFault(error) ?? error);
      // Prisma 6 keeps a failed connection checked out.
      if (cause instanceof Fault && cause.reason === 'connection') this.connection?.destroy();
      this.settleOutcome(cause);
    } finally {
      clearTimeout(this.startTimer);
      this.watchdog.stop();
    }
  }

  private settleOutcome(fallbackError: unknown): void {
    const { decision = { error: fallbackError } } = this;
    if ('result' in decision) this.resolvers.resolve(decision.result);
    else this.resolvers.reject(decision.error);
  }

  private async runWork(rawExecutor: TransactionExecutor): Promise<Result> {
    endWatch();
    clearTimeout(this.startTimer);
    const { owner, guard, watchdog, limits, connection } = this;
    watchdog.setWaiting(false);
    const attempt = new Attempt(owner.client.root, owner.settings.timeoutMs, this.resolvers.promise);
    const tx = new Transaction(owner, attempt, limits, guard, rawExecutor, connection);
    this.tx = attempt.transaction = tx;
    try {
      const result = await guard.run(() => this.work(tx));
      if (watchdog.pendingHeartbeat) await watchdog.pendingHeartbeat;
      if (guard.rollbackReason) throw guard.rollbackReason;
      // Returning makes Prisma commit. Every other ending sets `decision`, and throws so that Prisma rolls back.
      const { mustCommit, restoreStatement } = tx.session;
      if (restoreStatement) {
        await this.commitAndRestoreSession(result);
      } else if (tx.needsNoCommit && !owner.runsCodeAtBegin && !mustCommit) {
        this.decision = { result };
        // By then Prisma has started the ROLLBACK, which a `$disconnect()` waits for.
        setImmediate(this.resolvers.resolve, result);
      } else {
        this.hooks.onCommit?.();
        return result;
      }
    } catch (error) {
      const cause = error instanceof Fault ? error : (guard.rollbackReason ?? error);
      this.decision = { error: cause };
      await this.rollBack(cause);
    } finally {
      if (watchdog.pendingHeartbeat) await watchdog.pendingHeartbeat;
      watchdog.setWaiting(true);
    }
    throw SKIP_COMMIT;
  }

  /** Prisma's own COMMIT would release the connection before its session variables were restored. */
  private async commitAndRestoreSession(result: Result): Promise<void> {
    this.hooks.onCommit?.();
    await this.sendControlStatement('COMMIT').catch((error: unknown) =>
      Promise.reject(this.toFault(error) ?? error),
    );
    this.decision = { result };
    await this.restoreSession();
  }

  /** Prisma's own ROLLBACK follows this. */
  private async rollBack(error: unknown): Promise<void> {
    if (error instanceof Fault && error.details.isReadOnly) return this.disconnect();
    if (!this.tx!.session.restoreStatement) return;
    await this.sendControlStatement('ROLLBACK').then(
      () => this.restoreSession(),
      () => this.disconnect(),
    );
  }

  /** The application must never borrow a connection that still has our timeouts. */
  private restoreSession(): Promise<unknown> {
    return this.sendControlStatement(this.tx!.session.restoreStatement!).catch(() => this.disconnect());
  }

  /** Asks the server to close the connection first, which also works with a plain adapter and behind a pooler. */
  private async disconnect(): Promise<void> {
    for (const statement of this.tx!.session.disconnectStatements)
      await this.sendControlStatement(statement).catch(() => {});
    this.connection?.destroy();
  }

  private sendControlStatement(sql: string): Promise<unknown> {
    return this.watchdog.watchStatement(() => this.tx!.rawExecutor.execute(sql));
  }

  private toFault(error: unknown): Fault | undefined {
    return toFault(error, this.owner.database.driver.provider);
  }
}
