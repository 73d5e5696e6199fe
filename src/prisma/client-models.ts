import { omitUndefined } from '../core/objects';
import { assertRowCount } from '../store/store';
import type { Table } from '../store/table';
import type { ClientStoreContext } from '../transaction/client';
import { createNonceFilter } from './client-arguments';

export interface ModelContext extends ClientStoreContext {
  callModel(table: Table, operation: string, args: object, isIntercepted: boolean): Promise<unknown>;
  isIntercepted(table: Table): boolean;
}

interface FindOptions {
  columns: readonly { name: string }[];
  orderBy?: object;
  take?: number;
  skip?: number;
  /** The largest value of the table's first key column, if that is an integer. */
  maxKey?: number;
  bypassExtensions?: boolean;
}

interface CallOptions extends Pick<FindOptions, 'maxKey' | 'bypassExtensions'> {
  /** Set if the call may wait for a lock. */
  lockWaitMs?: number;
}

/** The Prisma Client API calls that the store is made of. They pass through the application's extensions. */
export class ClientModels {
  constructor(private readonly context: ModelContext) {}

  findMany<Row = object>(table: Table, where: object, options: FindOptions): Promise<Row[]> {
    const { columns, orderBy, take, skip } = options;
    // Naming every column keeps out both a global `omit` and the fields that the application has added.
    const select = Object.fromEntries(columns.map(({ name }) => [name, true]));
    return this.call(table, 'findMany', omitUndefined({ where, select, orderBy, take, skip }), options);
  }

  /** Returns the row count, which may be 0 unless the session has `supportsRowCounts`. */
  async write(
    table: Table,
    operation: 'createMany' | 'updateMany' | 'deleteMany',
    args: { where?: object; data?: object },
    lockWaitMs = this.context.limits.lockWaitMs,
  ): Promise<number> {
    return (await this.call<{ count: number }>(table, operation, args, { lockWaitMs })).count;
  }

  /** Throws if it updates more than `maxCount` rows. */
  async updateMany(table: Table, where: object, data: object, maxCount: number): Promise<number> {
    const rowCount = await this.write(table, 'updateMany', { where, data });
    assertRowCount(table, rowCount, Math.min(rowCount, maxCount));
    return rowCount;
  }

  /** The Client API has no FOR UPDATE. An update that adds 0 to `column` takes the same lock. Returns whether the row exists. */
  async lockRow(table: Table, where: object, column: string, lockWaitMs?: number): Promise<boolean> {
    return (
      (await this.write(table, 'updateMany', { where, data: { [column]: { increment: 0 } } }, lockWaitMs)) > 0
    );
  }

  async call<Result>(
    table: Table,
    operation: string,
    args: Record<string, unknown> & { where?: object },
    { lockWaitMs, maxKey, bypassExtensions }: CallOptions = {},
  ): Promise<Result> {
    const { session, callModel } = this.context;
    const isIntercepted = !bypassExtensions && this.context.isIntercepted(table);
    if (isIntercepted && args.where) {
      const nonceFilters = operation === 'findMany' ? [createNonceFilter(table.key[0]!, maxKey)] : [];
      // An extension adds its filter as `{ ...where, own }`, which replaces any condition of ours with the same name.
      args = { ...args, where: { ...args.where, AND: [args.where, ...nonceFilters] } };
    }
    session.mayWaitForLocks ||= lockWaitMs !== undefined;
    await session.setLimits(lockWaitMs);
    return callModel(table, operation, args, isIntercepted) as Promise<Result>;
  }
}
