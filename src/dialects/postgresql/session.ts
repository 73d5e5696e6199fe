import { performance } from 'node:perf_hooks';
import { Fault } from '../../core/faults';
import { Session } from '../../store/dialect';
import type { Executor } from '../../store/executor';
import type { Lookup } from '../../store/filter';
import type { Table } from '../../store/table';
import type { DemotionDetector } from '../demotion';
import { addTag } from '../statement-tag';
import { toMigrationConstraintName } from './check-names';
import { checkStatement } from './ending-statements';
import { FIND_ACTIVE_TRANSACTION, MARKER_LOCK_ID, TERMINATE_ORPHANS } from './orphans';
import { PostgresqlBuilder } from './builder';
import { inspectSetup } from './setup';
import { formatLookup, LOCK_CLAUSES, type Statement, type TextRow } from './statements';
import { PostgresqlStore } from './store';

export interface ServerState {
  readonly demotion: DemotionDetector;
  /** The schema of our tables, quoted for SQL. */
  schema: string;
  defaultsToReadCommitted: boolean;
  /** Infinity once the privilege to terminate orphaned transactions has been denied. */
  nextOrphanCheckAt: number;
}

// These settings are local to the transaction, so a pooler's next client inherits nothing.
const SET_LOCK_TIMEOUT = `SELECT set_config('lock_timeout', $1, true) AS wait`;
const SET_ALL_LIMITS = `${SET_LOCK_TIMEOUT}, set_config('idle_in_transaction_session_timeout', $2, true) AS idle,
  pg_advisory_xact_lock_shared(${MARKER_LOCK_ID}, $2::int) AS marker`;

const DESCRIBE_BACKEND = `json_build_array(pg_backend_pid(), extract(epoch FROM now())::text,
  current_setting('transaction_isolation'), current_setting('transaction_read_only') = 'on',
  current_setting('synchronous_standby_names') <> '', extract(epoch FROM clock_timestamp()))`;
type BackendRow = [
  pid: number,
  beganAt: string,
  isolation: string,
  isReadOnly: boolean,
  hasStandby: boolean,
  nowSeconds: number,
];

/** The server process of a transaction. `beganAt` tells that transaction from its later ones. */
interface Backend {
  pid: number;
  beganAt: string;
  /** Whether a COMMIT waits for a standby. */
  isReplicated: boolean;
}

export class PostgresqlSession extends Session<ServerState> {
  readonly sqlStore = new PostgresqlStore(this.context.limits, (statement, lockWaitMs) => {
    this.mayWaitForLocks ||= lockWaitMs !== undefined;
    return this.sendStatement(statement, lockWaitMs);
  });
  // The chain keeps a pooler from sending the second statement to another server connection.
  readonly disconnectStatements = ['ROLLBACK AND CHAIN', 'SELECT pg_terminate_backend(pg_backend_pid())'];

  override readonly supportsLocalSettings = true;
  private backend?: Backend;
  /** The lock timeout in force, once one is. */
  private lockWaitMs?: number;
  /**
   * False once the application may have put a tenant in a setting. The server copies the value of an IMMUTABLE
   * function into the plan, so with a policy that calls one, a cached plan would give it to the next tenant.
   */
  private mayCachePlans = !this.context.runsCodeAtBegin;

  override async begin(): Promise<void> {
    const { executor, limits } = this.context;
    if (!limits.suspectsOrphan || performance.now() < this.server.nextOrphanCheckAt) return;
    this.server.nextOrphanCheckAt = performance.now() + limits.idleTimeoutMs / 10;
    await executor.query(TERMINATE_ORPHANS).catch((error: unknown) => {
      if (error instanceof Fault) throw error;
      this.server.nextOrphanCheckAt = Infinity;
      throw new Fault('lock_timeout', error);
    });
  }

  async setLimits(lockWaitMs = this.lockWaitMs): Promise<void> {
    if (!this.backend || lockWaitMs !== this.lockWaitMs) await this.sendStatement({}, lockWaitMs);
  }

  async findSetupProblem([table]: Table[]): Promise<string | undefined> {
    await this.setLimits();
    const setup = await inspectSetup(this.context, table!);
    if ('problem' in setup) return setup.problem;
    this.server.schema = setup.schema;
    return undefined;
  }

  checkStatement(sql: string): void {
    this.mayCachePlans = false;
    checkStatement(sql);
  }

  // A commit whose backend died while waiting for the standby is visible on the primary alone, and a
  // transaction that only reads waits for no standby. Locking the row writes WAL, so it does wait.
  override async waitForReplication(lookup: Lookup): Promise<void> {
    if (!this.backend!.isReplicated) return;
    this.mustCommit = true;
    if (this.context.isAutocommit) this.needsTransaction = true;
    else
      await this.sendStatement({
        expressions: (builder) => [formatLookup(lookup, LOCK_CLAUSES.reference, builder)],
      });
  }

  async listConstraintNames(): Promise<string[]> {
    const { rows } = await this.sendStatement({
      rows: (builder) => `SELECT conname::text, NULL FROM pg_constraint
        WHERE convalidated AND connamespace = ${builder.formatValue(builder.schema, 'text')}::regnamespace`,
    });
    return rows.map(({ result }) => toMigrationConstraintName(result));
  }

  async isExecuting(probe: Executor): Promise<boolean> {
    if (!this.backend) return false;
    const { pid, beganAt } = this.backend;
    const values = [pid, beganAt, Math.ceil(this.context.limits.probeAfterMs / 2)].map(String);
    return (await probe.query(FIND_ACTIVE_TRANSACTION, values)).length > 0;
  }

  /**
   * Sends one statement, which first sets any limits that are not in force yet:
   *
   *   WITH limits AS (SELECT set_config(...)), <writes>
   *   SELECT json_build_array(<expressions>) AS result, <backend> AS detail FROM limits
   *   UNION ALL (<rows>)
   */
  private async sendStatement(
    statement: Statement,
    lockWaitMs = this.lockWaitMs ?? this.context.limits.lockWaitMs,
  ): Promise<{ results: unknown[]; rows: TextRow[] }> {
    const { executor, limits, isAutocommit } = this.context;
    const isFirst = !this.backend || isAutocommit;
    const setsLimits = isAutocommit ? statement.writes !== undefined : lockWaitMs !== this.lockWaitMs;
    const builder = new PostgresqlBuilder(this.server.schema);
    const queries: string[] = [];
    if (setsLimits) {
      // These are the $1 and $2 of the limits. To PostgreSQL a timeout of 0 means none.
      builder.values.push(
        String(Math.max(lockWaitMs, 1)),
        ...(isFirst ? [String(limits.idleTimeoutMs)] : []),
      );
      queries.push(`limits AS (${isFirst ? SET_ALL_LIMITS : SET_LOCK_TIMEOUT})`);
    }
    queries.push(...(statement.writes?.(builder) ?? []));
    const head = `${queries.length > 0 ? `WITH ${queries} ` : ''}SELECT json_build_array(${statement.expressions?.(builder) ?? ''})::text AS result,
      ${isFirst || statement.rows ? DESCRIBE_BACKEND : 'NULL'}::text AS detail${setsLimits ? ' FROM limits' : ''}`;
    // Only a parallel plan could interleave the two branches, and pg_backend_pid() rules one out.
    const sql = statement.rows ? `${head} UNION ALL (${statement.rows(builder)})` : head;

    const tag = {
      mayPrepare: this.mayCachePlans && !statement.needsCustomPlan,
      responseTimeoutMs: isAutocommit ? 2 * limits.idleTimeoutMs : undefined,
    };
    const [first, ...rows] = await executor.query<TextRow>(addTag(sql, tag), builder.values);
    this.lockWaitMs = lockWaitMs;
    if (isFirst) this.checkBackend(JSON.parse(first!.detail!));
    return { results: JSON.parse(first!.result), rows };
  }

  private checkBackend([pid, beganAt, isolation, isReadOnly, hasStandby, nowSeconds]: BackendRow): void {
    const { limits, connection, isAutocommit } = this.context;
    this.backend = { pid, beganAt, isReplicated: hasStandby && !isReadOnly };
    this.clock.observe(nowSeconds * 1000);
    // A proxy may send a lone read to a standby, and only a transaction can replace its connection.
    if (isAutocommit) return void (this.needsTransaction ||= isReadOnly);
    connection?.noteBackend?.(pid);
    this.server.demotion.assertPrimary(isReadOnly, limits.idleTimeoutMs);
    if (limits.isolationLevel === 'ReadCommitted' && isolation !== 'read committed') {
      this.server.defaultsToReadCommitted = false;
      throw new Fault('conflict');
    }
  }
}
