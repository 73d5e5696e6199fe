import { OrderOnceError } from '../core/errors';
import type { DecimalClass, DecimalLike } from '../core/serialization';
import { MAX_DELAY_MS } from '../core/validation';
import { findWatchedConnection } from '../dialects/connection';
import { PROVIDERS, type Driver, type IsolationLevel, type Model, type Provider } from '../store/driver';
import type { Connection, Savepoint, TransactionExecutor } from '../store/executor';
import type { Table } from '../store/table';
import { runOutside } from '../transaction/callback';
import type { Handle, InternalClient } from './internals';
import { installIsolationReset } from './mssql-adapter';
import { listenForPoolErrors } from './pg-adapter';
import { installRouting } from './routing';
import { parseSchema } from './schema-parser';
import { verifyRouting } from './verify-routing';

// When Prisma's own timeouts fire, it rolls back under a running write, whose remaining statements
// then autocommit. So they must never fire, and `Infinity` would fire at once.
const NO_TIMEOUTS = { maxWait: MAX_DELAY_MS, timeout: MAX_DELAY_MS };

const RESET_OPTIONS = { isolationLevel: 'ReadCommitted', maxWait: 2000 } as const;

const ONE: DecimalLike = { d: [1], e: 0, s: 1, toFixed: () => '1' };

/** Sends statements straight to the engine, which still logs and traces them. That takes half the time of `$queryRawUnsafe`. */
class EngineExecutor implements TransactionExecutor {
  constructor(
    private readonly client: InternalClient,
    /** Undefined in autocommit. */
    readonly handle: Handle | undefined,
    /** Given if queries may bypass Prisma, which gains a tenth on a busy process. */
    private readonly connection?: Connection,
  ) {}

  async query<Row>(sql: string, values: unknown[] = []): Promise<Row[]> {
    const direct = this.connection?.query?.(sql, values, () => this.execute('SELECT 1'));
    if (direct) return (await direct) as Row[];
    const { columns, rows } = (await this.sendRaw('queryRaw', sql, values)) as {
      columns: string[];
      rows: unknown[][];
    };
    return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])) as Row);
  }

  execute(sql: string, values?: unknown[]): Promise<number> {
    return this.sendRaw('executeRaw', sql, values) as Promise<number>;
  }

  async touchTable({ name, key: [column] }: Table): Promise<void> {
    const query = { arguments: { where: { [column!]: '' } }, selection: { [column!]: true } };
    await this.send({ modelName: name, action: 'findMany', query });
  }

  /** Prisma 7's own savepoint, which unlike a raw statement can be sent to MySQL. Prisma 6 has none. */
  getSavepoint(): Savepoint | undefined {
    const { _clientVersion, _engine } = this.client;
    const handle = this.handle!;
    if (_clientVersion.startsWith('6.')) return undefined;
    return {
      create: () => _engine.transaction('start', {}, { newTxId: handle.id, maxWait: 1, timeout: 1 }),
      release: () => _engine.transaction('commit', {}, handle),
      rollBack: () => _engine.transaction('rollback', {}, handle),
    };
  }

  private async sendRaw(
    action: 'queryRaw' | 'executeRaw',
    sql: string,
    values: unknown[] = [],
  ): Promise<unknown> {
    const query = { arguments: { query: sql, parameters: JSON.stringify(values) }, selection: {} };
    const { data } = await this.send({ action, query });
    // Prisma 6's Rust engine wraps the result once more.
    return ((data.data as typeof data | undefined) ?? data)[action];
  }

  private send(request: object): Promise<{ data: Record<string, unknown> }> {
    const { _engine, _tracingHelper } = this.client;
    return _engine.request(request, {
      interactiveTransaction: this.handle,
      traceparent: _tracingHelper.getTraceParent(),
    });
  }
}

/** Prisma 6 and 7. */
export class PrismaDriver implements Driver {
  readonly provider: Provider;
  readonly models: ReadonlyMap<string, Model>;
  readonly autocommit: EngineExecutor;
  private preparation?: Promise<void>;
  private decimalClass?: Promise<DecimalClass>;

  /** `root` is the client's `_originalClient`. */
  constructor(private readonly root: InternalClient) {
    const { _activeProvider, _engine, _engineConfig } = root;
    if (_engineConfig.accelerateUrl || /^(Accelerate|DataProxy)Engine$/.test(_engine.name)) {
      const message =
        'prisma connects through Prisma Accelerate, which rejects the transaction timeout that orderonce needs. ' +
        "Give orderonce a client with a driver adapter and the database's direct URL.";
      throw new OrderOnceError('invalid_input', message);
    }
    const provider = PROVIDERS.find((name) => name === _activeProvider);
    if (!provider) {
      const message = `The Prisma client was generated for ${_activeProvider}. orderonce supports ${PROVIDERS.join(', ')}.`;
      throw new OrderOnceError('invalid_input', message);
    }
    this.provider = provider;
    const blocks = parseSchema(_engineConfig.inlineSchema).filter(({ kind }) => kind === 'model');
    this.models = new Map(blocks.map((block) => [block.name, block]));
    this.autocommit = new EngineExecutor(root, undefined);
    installRouting(root);
  }

  // Not `$transaction`, which routing would turn into a savepoint.
  async runTransaction<Result>(
    options: { isolationLevel: IsolationLevel | undefined; maxWait?: number },
    work: (executor: TransactionExecutor) => Promise<Result>,
  ): Promise<Result> {
    const { _engine, _engineConfig, _tracingHelper } = this.root;
    await (this.preparation ??= this.prepare());
    const mustResetLevel = this.provider === 'sqlserver' && options.isolationLevel !== 'ReadCommitted';
    if (mustResetLevel && _engineConfig.adapter) await installIsolationReset(_engineConfig.adapter);
    const headers = { traceparent: _tracingHelper.getTraceParent() };
    const info = (await _engine.transaction('start', headers, {
      ...NO_TIMEOUTS,
      ...options,
    })) as { id: string };
    try {
      const connection = this.mayBypassEngine() ? findWatchedConnection() : undefined;
      const result = await work(new EngineExecutor(this.root, { kind: 'itx', ...info }, connection));
      await _engine.transaction('commit', headers, info);
      return result;
    } catch (error) {
      await _engine.transaction('rollback', headers, info).catch(() => {});
      throw error;
    } finally {
      // The Rust engine's pool cannot be patched. An empty transaction resets the connection, if it gets that one.
      if (mustResetLevel && !_engineConfig.adapter)
        await this.runTransaction(RESET_OPTIONS, async () => {}).catch(() => {});
    }
  }

  private async prepare(): Promise<void> {
    try {
      await verifyRouting(this.root);
      await listenForPoolErrors(this.root._engineConfig.adapter);
    } catch (error) {
      // An application's adapter may fail to connect only once, as when it fetches a password.
      this.preparation = undefined;
      throw error;
    }
  }

  // The Rust engine calls its adapter from another async context, so a connection could be attributed to another transaction.
  private mayBypassEngine(): boolean {
    const { _engine, _engineConfig, _tracingHelper } = this.root;
    const isObserved =
      _engineConfig.logQueries || _engineConfig.sqlCommenters?.length || _tracingHelper.isEnabled();
    return _engine.name === 'ClientEngine' && !isObserved;
  }

  async getAdapterSchema(fallback: string): Promise<string | undefined> {
    // Only a connected adapter reports it.
    const adapter = await this.root._engineConfig.adapter?.connect();
    if (!adapter) return undefined;
    const { schemaName = fallback } = adapter.getConnectionInfo();
    await adapter.dispose();
    return schemaName;
  }

  /**
   * `Prisma.Decimal` cannot be imported: each of Prisma's runtimes and module formats has its own. But a query
   * extension receives a copy of the arguments in which every decimal is of that class. This one returns the
   * copy, so nothing is sent to the database.
   */
  getDecimalClass(): Promise<DecimalClass> {
    return (this.decimalClass ??= runOutside(async () => {
      const echo = this.root._appliedParent.$extends({
        query: { $queryRawUnsafe: async ({ args }: { args: unknown }) => args },
      });
      const [, copy] = (await echo.$queryRawUnsafe('', ONE)) as object[];
      return copy!.constructor as DecimalClass;
    }));
  }
}
