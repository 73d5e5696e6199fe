import { OrderOnceError } from '../../core/errors';
import { findCallback } from '../../transaction/callback';
import type { Client } from '../../transaction/client';
import type { PostgresClient } from './api';
import { Prisma8Driver } from './driver';
import type { SqlTransactionExecutor } from './executor';
import { bindSavepoints, runUntilQueriesArrive } from './routing';

const clients = new WeakMap<object, Client>();

/** Whether `prisma` is a client of Prisma 8, for any database. A `tx` has no contract. */
export const isPrisma8Client = (prisma: object): boolean =>
  typeof Object(Reflect.get(prisma, 'contract')).targetFamily === 'string';

export function getPrisma8Client(prisma: object): Client {
  const given = prisma as PostgresClient;
  return clients.getOrInsertComputed(given.context ?? given, () => new Prisma8Client(given));
}

function assertSupported({ contract, transaction, stack, context }: PostgresClient): void {
  if (contract.target !== 'postgres') {
    const message = `prisma is a Prisma 8 client for ${contract.target}. On Prisma 8, orderonce supports only PostgreSQL; for MySQL, MariaDB or SQL Server, use Prisma 7.`;
    throw new OrderOnceError('invalid_input', message);
  }
  if (typeof transaction !== 'function' || typeof stack?.driver?.create !== 'function' || !context) {
    const message =
      'prisma is a Prisma 8 client without a pool, such as that of postgresServerless(). ' +
      "Pass what postgres() of '@prisma/orm-postgres/runtime' returns.";
    throw new OrderOnceError('invalid_input', message);
  }
}

/** Prisma 8 has no extensions of a client, so each root has one of these. */
class Prisma8Client implements Client {
  readonly root: object;
  readonly driver: Prisma8Driver;
  readonly hasQueryExtension = false;
  readonly hasCustomTransaction = false;
  readonly runCallback = runUntilQueriesArrive;

  constructor(given: PostgresClient) {
    assertSupported(given);
    this.root = given.context;
    this.driver = new Prisma8Driver(given);
  }

  isIntercepted(): boolean {
    return false;
  }

  bindTransaction(work: (tx: object) => Promise<unknown>): Promise<unknown> {
    const callback = findCallback(this.root)!;
    const executor = callback.attempt.getTransaction().rawExecutor as SqlTransactionExecutor;
    executor.callback = callback;
    return work(bindSavepoints(executor.tx, callback));
  }

  createStore(): never {
    const message =
      "The portable store is not supported on Prisma 8. Remove store: 'portable', and any @map, @@map, @onCreate " +
      "or @onUpdate on orderonce's models.";
    throw new OrderOnceError('invalid_input', message);
  }
}
