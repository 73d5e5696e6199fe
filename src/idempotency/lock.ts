import { hash } from 'node:crypto';
import { Fault } from '../core/faults';
import type { Change } from '../store/filter';
import { defineTable } from '../store/table';
import type { Transaction } from '../transaction/transaction';

// A row, because advisory locks differ on each database, and do not span a Galera cluster.
export const LOCKS = defineTable({
  name: 'OnceLock',
  doc: 'One lockKey. Requests with that key lock this row, and so run one at a time. It is safe to delete.',
  columns: {
    keyHash: { type: 'text', exact: true, length: 64, doc: 'The SHA-256 of the lockKey.' },
    version: {
      type: 'bigint',
      mutable: true,
      doc: 'Incremented by each request that commits under the lock.',
    },
    lockedAt: { type: 'timestamp', mutable: true, doc: 'When such a request last ran.' },
  },
  key: ['keyHash'],
  indexes: [['lockedAt']],
});

/** Holds the lock until the transaction ends. Returns changes that must be saved before COMMIT. */
export async function acquireLock(
  { store, limits }: Transaction,
  lockKey: string | undefined,
): Promise<Change[]> {
  if (lockKey === undefined) return [];
  const key = { keyHash: hash('sha256', lockKey) };
  const hasSnapshot = limits.isolationLevel !== 'ReadCommitted';
  const [[inSnapshot]] = await store.load([{ table: LOCKS, keys: hasSnapshot ? [key] : [] }]);
  const [[row]] = await store.load([{ table: LOCKS, keys: [key], lock: 'update' }]);
  // A snapshot from before the previous holder's commit would hide that holder's writes from the callback.
  if (hasSnapshot && inSnapshot?.version !== row?.version) throw new Fault('conflict');
  const next = { ...key, version: (row?.version ?? 0) + 1, lockedAt: new Date().toISOString() };
  if (row) return [{ table: LOCKS, update: [next] }];
  // A concurrent first use waits on the primary key, fails, and is retried.
  await store.save([{ table: LOCKS, insert: [next] }]);
  return [];
}
