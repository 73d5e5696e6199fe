import { OrderOnceError } from '../../core/errors';
import type { DecimalClass } from '../../core/serialization';
import type { Driver, IsolationLevel, Model } from '../../store/driver';
import type { TransactionExecutor } from '../../store/executor';
import type { PostgresClient, SqlConnection, SqlQueryable } from './api';
import { readModels } from './contract';
import { SqlExecutor, SqlTransactionExecutor } from './executor';
import { installRouting, runOpening } from './routing';

const DECIMAL_CODEC = 'pg/numeric-bignumber@1';

/** Each statement holds a connection, so that on a client with a single one it cannot land in a transaction. */
class AutocommitExecutor extends SqlExecutor {
  /** Set by the first transaction, which checks the tables before any statement is sent in autocommit. */
  acquireConnection!: () => Promise<SqlConnection>;

  protected async send<Result>(statement: (target: SqlQueryable) => Promise<Result>): Promise<Result> {
    const connection = await this.acquireConnection();
    return statement(connection).finally(() => connection.release());
  }
}

/** Prisma 8, on PostgreSQL. */
export class Prisma8Driver implements Driver {
  readonly provider = 'postgresql';
  readonly models: ReadonlyMap<string, Model>;
  readonly autocommit: AutocommitExecutor;
  private readonly root: PostgresClient['context'];
  private readonly transaction: PostgresClient['transaction'];

  /** Its members are read now, since `client` may be a proxy that later picks another tenant's. */
  constructor(client: PostgresClient) {
    installRouting(client);
    this.root = client.context;
    this.transaction = client.transaction.bind(client);
    this.models = readModels(client.contract);
    this.autocommit = new AutocommitExecutor(this.models);
  }

  runTransaction<Result>(
    { isolationLevel }: { isolationLevel: IsolationLevel | undefined },
    work: (executor: TransactionExecutor) => Promise<Result>,
  ): Promise<Result> {
    const { root, autocommit } = this;
    const executor = new SqlTransactionExecutor(this.models);
    const runWork = (tx: object): Promise<Result> => {
      executor.tx = tx;
      if (executor.transaction) return work(executor);
      const message =
        'prisma is not a client that orderonce can use safely: its transaction did not go through its driver. ' +
        'Pass what postgres() returned. If it is that, update orderonce or pin an earlier Prisma.';
      throw new OrderOnceError('invalid_input', message);
    };
    const onDriver = (acquire: () => Promise<SqlConnection>): void =>
      void (autocommit.acquireConnection = acquire);
    const options = { isolationLevel, timeout: null };
    return runOpening({ root, executor, onDriver }, () =>
      this.transaction(runWork, options),
    ) as Promise<Result>;
  }

  async getAdapterSchema(): Promise<undefined> {
    return undefined;
  }

  /** `BigNumber`, from a value that the client decodes, since importing it would break a bundle without Prisma 8. */
  async getDecimalClass(): Promise<DecimalClass> {
    const decimal = await this.root.contractCodecs.forCodecRef({ codecId: DECIMAL_CODEC }).fromWire('1', {});
    return Object(decimal).constructor;
  }
}
