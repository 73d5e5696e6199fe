// The statements of a consumer. A leased row has a `leaseId`, and its `availableAt` is the end of the lease.
import { randomUUID } from 'node:crypto';
import type { Assignments, Search, Update, Where } from '../store/filter';
import type { Table } from '../store/table';
import type { TransactionManager } from '../transaction/manager';
import { retry } from '../transaction/retry';
import type { DataAccess } from '../transaction/transaction';

/** The columns that a table needs for its rows to be leased. */
export interface LeasableRow {
  id: string;
  availableAt: string;
  leaseId: string | null;
  attempts: number;
}

export interface LeaseSettings<Row extends LeasableRow> {
  operation: string;
  table: Table<Row>;
  leaseMs: number;
  /** Stops the leasing of rows. Executions that have started are awaited and recorded. */
  signal?: AbortSignal;
}

/** The rows of `queue` that are due by the time `dueBy`. */
export interface DueRows {
  /** Equality conditions on the columns that precede `availableAt` in an index. */
  queue: Where;
  dueBy: string;
}

export const readServerTime = (
  manager: TransactionManager,
  call: { operation: string; signal?: AbortSignal },
): Promise<number> => manager.read(call, ({ session }) => session.getServerTime());

/** The time `delayMs` from now, by the running estimate of the database's clock. */
export const getServerTimestamp = (manager: TransactionManager, delayMs = 0): string =>
  new Date(manager.database.dialect.clock.getTime() + delayMs).toISOString();

export class Leases<Row extends LeasableRow> {
  constructor(
    private readonly manager: TransactionManager,
    private readonly settings: LeaseSettings<Row>,
  ) {}

  /** Reads the row that has been due longest. If it has a `leaseId`, that lease has expired. */
  async findOldest(due: DueRows, signal?: AbortSignal): Promise<Row | undefined> {
    const call = { operation: this.settings.operation, isPartOfJob: true, signal };
    const { rows } = await this.manager.read(call, ({ store }) => store.search(this.createSearch(due, 1)));
    return rows[0];
  }

  /** Leases up to `count` of the oldest rows that also match `where`, and counts an attempt for each. */
  acquire(due: DueRows, where: Where, count: number, maySkip: boolean): Promise<Row[]> {
    const { manager } = this;
    const { operation, table, leaseMs, signal } = this.settings;
    let lease: { leaseId: string; availableAt: string } | undefined;
    const leaseRows = async ({ store }: DataAccess): Promise<Row[]> => {
      // An attempt whose response was lost may have committed. A repetition always has a transaction.
      if (lease) {
        const held = await store.search({ table, where: { ...due.queue, ...lease }, orderBy: ['id', 'asc'] });
        if (held.rows.length > 0) return held.rows;
      }
      lease = { leaseId: randomUUID(), availableAt: getServerTimestamp(manager, leaseMs) };
      const data = { ...lease, attempts: { increment: 1 } };
      return store.updateFirst(this.createSearch(due, count, where), { data, maySkip });
    };
    // The signal does not interrupt an attempt or its first retry, whose rows would stay leased with no consumer.
    return retry(manager.settings, { operation, isPartOfJob: true }, async (call) =>
      signal?.aborted && call.attempt > 2
        ? []
        : manager.runInAutocommitIfPossible([call], { access: 'write' }, leaseRows),
    );
  }

  /** Returns rows of one lease, none of which was executed, to the front of their queue with the attempt uncounted. */
  async release(due: DueRows, rows: Row[]): Promise<void> {
    const availableAt = (await this.findOldest(due))?.availableAt ?? due.dueBy;
    const where = { id: { in: rows.map(({ id }) => id) }, leaseId: rows[0]!.leaseId };
    await this.write([this.createUpdate(where, { availableAt, attempts: { increment: -1 } })]);
  }

  /** An update that also ends the lease. */
  createUpdate(where: Where, data: Assignments): Update {
    return { table: this.settings.table, where, data: { ...data, leaseId: null } };
  }

  /** Applies idempotent updates atomically. They are never shed, or finished work would be repeated. */
  async write(updates: Update[]): Promise<void> {
    if (updates.length === 0) return;
    const { manager } = this;
    const options = { operation: this.settings.operation, isPartOfJob: true, isUrgent: true };
    const applyUpdates = async ({ store }: DataAccess): Promise<void> => {
      for (const update of updates) await store.update(update);
    };
    await retry(manager.settings, options, (call) =>
      updates.length === 1
        ? manager.runInAutocommitIfPossible([call], { ...options, access: 'write' }, applyUpdates)
        : manager.runTransaction([call], options, applyUpdates),
    );
  }

  private createSearch({ queue, dueBy }: DueRows, take: number, filter?: Where): Search<Row> {
    const where = { ...queue, ...filter, availableAt: { lte: dueBy } };
    return { table: this.settings.table, where, orderBy: ['availableAt', 'asc'], take };
  }
}
