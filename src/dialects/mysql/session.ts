import { Session } from '../../store/dialect';
import type { Executor, Savepoint } from '../../store/executor';
import type { Table } from '../../store/table';
import type { DemotionDetector } from '../demotion';
import { addTag } from '../statement-tag';
import { CATCH_UP, detectGalera } from './galera';
import { checkStatement } from './implicit-commit';
import { findSetupProblem } from './setup';
import { MysqlStore, type Item, type StatementSender } from './store';

export interface ServerState {
  readonly demotion: DemotionDetector;
  isGalera: boolean;
  /** The server run that was last found not to be a Galera node. Joining a cluster takes a restart. */
  standaloneRun: string | undefined;
}

/** How long the server waits for a client that is idle, that stops in mid-statement, or that stops reading. */
const CLIENT_TIMEOUTS = ['wait_timeout', 'net_read_timeout', 'net_write_timeout'] as const;
/** For a row lock and for a table lock. */
const LOCK_TIMEOUTS = ['innodb_lock_wait_timeout', 'lock_wait_timeout'] as const;
const VARIABLES = [...CLIENT_TIMEOUTS, ...LOCK_TIMEOUTS] as const;

// Connection ids restart with the server and repeat across a cluster. The top bits of UUID_SHORT()
// are the server's start time, so this identifies one run of one server.
const SERVER_RUN = `CONCAT(@@hostname, ':', @@port, ':', UUID_SHORT() >> 24)`;

const DESCRIBE_BACKEND = `JSON_ARRAY(CONNECTION_ID(), ${SERVER_RUN}, @@version, @@read_only + @@innodb_read_only,
  UTC_TIMESTAMP(3), ${VARIABLES.map((name) => `@@SESSION.${name}`)})`;

/** The server run, if a read in autocommit is as reliable there as one in a transaction. A proxy may send it to a replica. */
const RELIABLE_SERVER_RUN = `IF(@@read_only + @@innodb_read_only = 0 AND @@autocommit
  AND /*M! @@tx_isolation */ /*!80000 @@transaction_isolation */ <> 'READ-UNCOMMITTED', ${SERVER_RUN}, '')`;

type BackendRow = [number, string, string, number, string, ...number[]];

interface Backend {
  connectionId: number;
  serverRun: string;
  isMariaDb: boolean;
  /** The values that `VARIABLES` had before the transaction. */
  timeouts: number[];
}

const COUNT_ACTIVE = `SELECT ${SERVER_RUN} AS serverRun,
  (SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE ID = ? AND (COMMAND <> 'Sleep' OR TIME < ?)) AS activeCount`;

const toSeconds = (ms: number): number => Math.max(1, Math.ceil(ms / 1000));

/**
 * MySQL and MariaDB have no transaction-local timeout, and would keep the locks of a client that has
 * disappeared for eight hours. So a transaction that locks changes the session's timeouts, and restores
 * them when it has ended, before the application can borrow the connection.
 */
export class MysqlSession extends Session<ServerState> implements StatementSender {
  readonly sqlStore: MysqlStore = new MysqlStore(this.context.limits, this);
  // On a Galera node KILL commits.
  readonly disconnectStatements = ['ROLLBACK', 'KILL /* orderonce */ CONNECTION_ID()'];

  override readonly mayReadStaleRows = this.context.limits.isolationLevel === 'RepeatableRead';
  private backend?: Backend;
  private lockWaitSeconds?: number;

  override async begin(): Promise<void> {
    // Catching up with a Galera cluster restarts the transaction, so it must precede the application's statements.
    if (this.context.runsCodeAtBegin) await this.prepareToLock();
  }

  async setLimits(lockWaitMs?: number): Promise<void> {
    const { executor, limits } = this.context;
    if (!this.backend) await this.identifyBackend([], []);
    if (lockWaitMs === undefined || toSeconds(lockWaitMs) === this.lockWaitSeconds) return;
    const { timeouts } = this.backend!;
    this.restoreStatement = `SET /* orderonce */ SESSION ${VARIABLES.map((name, index) => `${name} = ${Number(timeouts[index])}`).join(', ')}`;
    this.lockWaitSeconds = toSeconds(lockWaitMs);
    const assignments = [
      ...CLIENT_TIMEOUTS.map((name) => `${name} = ${toSeconds(limits.idleTimeoutMs)}`),
      ...LOCK_TIMEOUTS.map((name) => `${name} = ${this.lockWaitSeconds}`),
    ];
    await executor.execute(`SET SESSION ${assignments.join(', ')}`);
  }

  async findSetupProblem(tables: Table[]): Promise<string | undefined> {
    await this.setLimits();
    return findSetupProblem(this.context.executor, tables);
  }

  checkStatement(sql: string): void | Promise<void> {
    return checkStatement(this.context.executor, sql);
  }

  async listConstraintNames(): Promise<string[]> {
    const sql = `SELECT CAST(CONSTRAINT_NAME AS CHAR(64)) AS name FROM information_schema.TABLE_CONSTRAINTS
      WHERE CONSTRAINT_SCHEMA = DATABASE()`;
    return (await this.context.executor.query<{ name: string }>(sql)).map(({ name }) => name);
  }

  // Prisma prepares every raw statement, and MySQL, unlike MariaDB, cannot prepare these.
  override getSavepoint(name: string, executor: Executor): Savepoint | undefined {
    return this.backend?.isMariaDb ? super.getSavepoint(name, executor) : undefined;
  }

  async isExecuting(probe: Executor): Promise<boolean | undefined> {
    if (!this.backend) return false;
    const { connectionId, serverRun } = this.backend;
    const values = [connectionId, Math.floor(this.context.limits.probeAfterMs / 2000)];
    const [row] = await probe.query(COUNT_ACTIVE, values);
    return row!.serverRun === serverRun ? Number(row!.activeCount) > 0 : undefined;
  }

  async prepareToLock(lockWaitMs = this.context.limits.lockWaitMs): Promise<Executor> {
    this.mayWaitForLocks = true;
    await this.setLimits(lockWaitMs);
    return this.context.executor;
  }

  async sendRead(queries: string[], values: unknown[], isByKey = false): Promise<Item[]> {
    const { isAutocommit, limits } = this.context;
    // A slow read must not be the first statement, during which the server cannot be probed.
    if (!isAutocommit && !this.backend && isByKey) return this.identifyBackend(queries, values);
    if (!isAutocommit) await this.setLimits();
    // Without it, MySQL would keep waiting for a table's lock even after the connection has closed.
    const setting = `lock_wait_timeout = ${toSeconds(limits.lockWaitMs)}`;
    const select = `/*M! SET STATEMENT ${setting} FOR */ SELECT /*+ SET_VAR(${setting}) */`;
    const { head, items } = await this.sendUnion(
      select,
      isAutocommit ? RELIABLE_SERVER_RUN : 'NULL',
      queries,
      values,
    );
    // A server run that we have not seen may be a Galera node.
    this.needsTransaction ||= isAutocommit && head !== this.server.standaloneRun;
    return items;
  }

  /** Sends the expression `head` and `queries` as one statement, which starts with `select`. */
  private async sendUnion(
    select: string,
    head: string,
    queries: string[],
    values: unknown[],
  ): Promise<{ head: string; items: Item[] }> {
    const { executor, limits, isAutocommit } = this.context;
    const first = `${select} 'head' AS kind, CAST(${head} AS CHAR) AS item`;
    const tag = { responseTimeoutMs: isAutocommit ? 2 * limits.idleTimeoutMs : undefined };
    const rows = await executor.query<Item>(addTag([first, ...queries].join(' UNION ALL '), tag), values);
    return {
      head: rows.find(({ kind }) => kind === 'head')!.item,
      items: rows.filter(({ kind }) => kind !== 'head'),
    };
  }

  /** The transaction's first statement. It also runs `queries`. */
  private async identifyBackend(queries: string[], values: unknown[]): Promise<Item[]> {
    const { server } = this;
    const { executor, limits } = this.context;
    const { isGalera } = server;
    if (isGalera) await executor.execute(CATCH_UP);
    // No statement-level timeout, since this must read the session's own, which are restored later.
    const { head, items } = await this.sendUnion('SELECT', DESCRIBE_BACKEND, queries, values);
    const [connectionId, serverRun, version, readOnly, serverTime, ...timeouts]: BackendRow =
      JSON.parse(head);
    this.backend = { connectionId, serverRun, isMariaDb: version.includes('MariaDB'), timeouts };
    this.clock.observe(Date.parse(`${serverTime}Z`));
    server.demotion.assertPrimary(readOnly > 0, limits.idleTimeoutMs);
    if (isGalera || serverRun === server.standaloneRun) return items;
    if (await detectGalera(executor)) {
      server.isGalera = true;
      return this.identifyBackend(queries, values);
    }
    server.standaloneRun = serverRun;
    return items;
  }
}
