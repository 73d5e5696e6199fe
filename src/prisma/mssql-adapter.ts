// On SQL Server a transaction's isolation level stays on its connection. No statement can reset it, because
// the driver sends each through sp_executesql, at whose end a SET is undone. Only another BEGIN can.
import { promisify } from 'node:util';
import { getProcessSingleton } from '../core/process-wide';
import type { AdapterFactory } from './internals';

type Callback = (error?: Error | null) => void;

/** A connection of tedious. */
interface Connection {
  beginTransaction(callback: Callback, name: string, isolationLevel: number): void;
  commitTransaction(callback: Callback): void;
  close(): void;
}

interface Pool {
  release(connection: Connection): unknown;
}

interface MssqlAdapter {
  startTransaction(isolationLevel?: string): Promise<{ transaction: { parent: Pool } }>;
}

const READ_COMMITTED = 2;

const patched = getProcessSingleton('mssqlIsolationReset', () => new WeakSet<object>());

/**
 * Makes each transaction above READ COMMITTED reset its connection before the pool can lend it to a waiting query.
 * It patches the adapter's class, because the instance of a client that has already connected is private.
 */
export async function installIsolationReset(factory: AdapterFactory): Promise<void> {
  if (patched.has(factory)) return;
  const adapter = await factory.connect();
  await adapter.dispose();
  patched.add(factory);
  const prototype: MssqlAdapter = Object.getPrototypeOf(adapter);
  if (patched.has(prototype)) return;
  patched.add(prototype);

  const { startTransaction } = prototype;
  prototype.startTransaction = async function (this: MssqlAdapter, isolationLevel) {
    const started = await startTransaction.call(this, isolationLevel);
    if (isolationLevel === undefined || isolationLevel === 'READ COMMITTED') return started;
    // mssql calls this after a COMMIT, a ROLLBACK, or a rollback by the server.
    const pool = started.transaction.parent;
    const release = (connection: Connection): Promise<unknown> =>
      resetIsolationLevel(connection)
        .catch(() => connection.close())
        .then(() => pool.release(connection));
    started.transaction.parent = Object.create(pool, { release: { value: release } });
    return started;
  };
}

async function resetIsolationLevel(connection: Connection): Promise<void> {
  await promisify((callback: Callback) => connection.beginTransaction(callback, '', READ_COMMITTED))();
  await promisify((callback: Callback) => connection.commitTransaction(callback))();
}
