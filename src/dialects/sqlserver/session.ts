import { Session } from '../../store/dialect';
import type { Executor, Savepoint } from '../../store/executor';
import { getKeyColumns, type Lookup } from '../../store/filter';
import type { Table } from '../../store/table';
import { createEndingStatementError, matchQuotes, splitStatements } from '../raw-statement';
import { inspectSetup } from './setup';

const COMMENTS_AND_QUOTES = new RegExp(
  [String.raw`--[^\r\n]*|/\*`, matchQuotes("'"), matchQuotes('"'), matchQuotes('\\[', '\\]')].join('|'),
  'g',
);
// T-SQL needs no semicolons, and these are reserved words. A ROLLBACK that names a savepoint is allowed.
const ENDS_TRANSACTION = /(?<![@#\w])(COMMIT|ROLLBACK(?! TRAN(SACTION)? [@\w]))\b/;

const LOCK_HINTS = {
  // UPDLOCK would be granted beside a reference, and leave the wait to the UPDATE, which has no timeout.
  update: 'WITH (XLOCK, ROWLOCK)',
  // A shared lock is held to the end only under this hint.
  reference: 'WITH (REPEATABLEREAD, ROWLOCK)',
  latest: '',
};

const quoteName = (name: string): string => `[${name.replaceAll(']', ']]')}]`;

/**
 * The driver sends each statement through sp_executesql, at whose end a SET is undone. So a setting
 * holds for the one statement that it is sent with, and never reaches the application's queries.
 */
export class SqlServerSession extends Session<{ schema: string }> {
  readonly sqlStore = undefined;
  // A session cannot KILL itself. The driver closes a connection when its server does.
  readonly disconnectStatements = [];
  // A server may have NOCOUNT ON.
  override readonly supportsRowCounts = false;
  // The caller's next query must not precede the reset of the isolation level.
  override mustCommit = this.context.limits.isolationLevel !== 'ReadCommitted';

  async setLimits(): Promise<void> {}

  override async getServerTime(): Promise<number> {
    const sql = 'SELECT CONVERT(VARCHAR(23), SYSUTCDATETIME(), 126) AS serverTime';
    const [row] = await this.context.executor.query(sql);
    if (row) this.clock.observe(Date.parse(`${row.serverTime}Z`));
    return this.clock.getTime();
  }

  async findSetupProblem(tables: Table[]): Promise<string | undefined> {
    const setup = await inspectSetup(this.context, tables);
    if ('problem' in setup) return setup.problem;
    this.server.schema = setup.schema;
    return undefined;
  }

  checkStatement(sql: string): void {
    const keyword = ENDS_TRANSACTION.exec(splitStatements(sql, COMMENTS_AND_QUOTES).join(';'))?.[1];
    if (keyword) throw createEndingStatementError(keyword);
  }

  async listConstraintNames(): Promise<string[]> {
    const sql =
      'SELECT CONSTRAINT_NAME AS name FROM INFORMATION_SCHEMA.TABLE_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = @P1';
    return (await this.context.executor.query<{ name: string }>(sql, [this.server.schema])).map(
      ({ name }) => name,
    );
  }

  // Another session's activity is visible only with VIEW SERVER STATE.
  async isExecuting(): Promise<undefined> {}

  override async waitForRows(lookup: Lookup, lockWaitMs: number): Promise<void> {
    const { table, keys, lock } = lookup;
    const { fields } = this.context.driver.models.get(table.name)!;
    const formatColumn = (name: string): string => quoteName(fields.get(name)!.dbName);
    const values: unknown[] = [];
    const conditions = getKeyColumns(lookup).map(({ name }) => {
      const distinctValues = new Set(keys.map((key) => Reflect.get(key, name)));
      return `${formatColumn(name)} IN (${[...distinctValues].map((value) => `@P${values.push(value)}`)})`;
    });
    // With only the key's columns, a nonclustered index would cover the query, and the row would not be waited for.
    const other = table.columns.find((column) => !table.key.includes(column.name))!;
    await this.context.executor.query(
      `SET LOCK_TIMEOUT ${Math.ceil(lockWaitMs)};
       SELECT ${formatColumn(other.name)} FROM ${this.formatTable(table)} ${LOCK_HINTS[lock ?? 'latest']} WHERE ${conditions.join(' AND ')}`,
      values,
    );
  }

  override async lockTables(tables: Table[]): Promise<void> {
    const { executor, limits } = this.context;
    for (const table of tables) {
      await executor.query(`SET LOCK_TIMEOUT ${Math.ceil(limits.lockWaitMs)};
        SELECT TOP 1 1 AS found FROM ${this.formatTable(table)} WITH (TABLOCK, HOLDLOCK)`);
    }
  }

  override getSavepoint(name: string, executor: Executor): Savepoint {
    return {
      create: () => executor.execute(`SAVE TRANSACTION ${name}`),
      release: async () => {},
      rollBack: () => executor.execute(`ROLLBACK TRANSACTION ${name}`),
    };
  }

  private formatTable({ name }: Table): string {
    return `${quoteName(this.server.schema)}.${quoteName(this.context.driver.models.get(name)?.dbName ?? name)}`;
  }
}
