import type { Refusal, AnyOutcome } from '../core/results';
import type { CompletionType } from '../core/telemetry';
import type { TransactionManager } from '../transaction/manager';
import type { StoredVerdict } from './callback-output';
import { getOutcome, isRunning, type AnyVerdict } from './record';
import type { RecordRow } from './table';

/** `getOutcome`, for a record that may hold more than the plain JSON of a shop command. */
export async function readOutcome(
  manager: TransactionManager,
  record: RecordRow,
  hash?: string,
): Promise<AnyOutcome> {
  const stored = await manager.readValue((!isRunning(record) && record.outcome) || 'null');
  return getOutcome(record, hash, () => stored);
}

export async function readVerdict(
  manager: TransactionManager,
  { ok, text }: StoredVerdict,
): Promise<AnyVerdict> {
  const stored = await manager.readValue(text);
  return ok ? { ok, value: stored } : { ok, error: stored as Refusal };
}

/** The event that ends a call with this outcome. */
export function getCompletionType(outcome: AnyOutcome): CompletionType {
  if (outcome.replayed) return 'replay';
  return !outcome.ok && outcome.error.code === 'request_mismatch' ? 'mismatch' : 'done';
}
