// Providers remember keys across releases and restores, so none of these derivations may change.
import { hash, randomUUID } from 'node:crypto';
import { formatRecordKey } from '../idempotency/record';
import type { RecordKey } from '../idempotency/table';
import type { Database } from '../transaction/database';
import type { TransactionManager } from '../transaction/manager';
import { SETTINGS } from './tables';

const installationIds = new WeakMap<Database, string>();

/**
 * The migration writes the id. After `db push` it is inserted here, in a transaction of its own, so that
 * it is not lost together with a workflow's first commit.
 */
export async function getInstallationId(manager: TransactionManager, signal: AbortSignal): Promise<string> {
  const cachedId = installationIds.get(manager.database);
  if (cachedId) return cachedId;
  const setting = { name: 'installationId', value: randomUUID() };
  const call = { operation: 'once.workflow', signal };
  const { value } = await manager.runTransactionWithRetry(call, async (tx) => {
    const [[stored]] = await tx.store.load([{ table: SETTINGS, keys: [{ name: setting.name }] }]);
    tx.needsNoCommit = stored !== undefined;
    return stored ?? (await tx.store.insertOrFind(SETTINGS, setting)) ?? setting;
  });
  installationIds.set(manager.database, value);
  return value;
}

/** In the form of a version 4 UUID, since some providers accept nothing else. */
const deriveUuid = (seed: string, name: string): string =>
  hash('sha256', `${seed}\n${name}`).replace(/(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');

export const deriveKeySeed = (installationId: string, id: RecordKey): string =>
  deriveUuid(installationId, formatRecordKey(id));

export const deriveIdempotencyKey = (keySeed: string, stepName: string): string =>
  deriveUuid(keySeed, stepName);
