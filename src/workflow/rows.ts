// The reads and state transitions that executions and operators share.
import { randomInt } from 'node:crypto';
import type { RecordKey } from '../idempotency/table';
import type { DataAccess } from '../transaction/transaction';
import { importLegacyWorkflow } from './legacy';
import { STEPS, WORKFLOWS, type WorkflowRow, type WorkflowSnapshot } from './tables';

/** Random, because after a failover a counter could reach the same value with other steps. */
export const createVersion = (): number => randomInt(1, 2 ** 47);

export const getRequestKey = ({ requestId, name, scope }: WorkflowRow): RecordKey => ({
  requestId,
  operation: name,
  scope,
});

/** Locks a workflow and reads its steps. It also synchronizes the estimate of the database's clock. */
export async function lockWorkflow(
  { store, session }: DataAccess,
  id: string,
): Promise<WorkflowSnapshot | undefined> {
  const lockRow = async (): Promise<WorkflowRow | undefined> =>
    (await store.load([{ table: WORKFLOWS, keys: [{ id }], lock: 'update' }]))[0][0];
  // The second read also finds a row that a concurrent transaction has imported.
  const workflow = (await lockRow()) ?? (await importLegacyWorkflow(store, id).then(lockRow));
  if (!workflow) return undefined;
  await session.getServerTime();
  // A separate statement, whose snapshot includes the commit that the lock waited for.
  const [steps] = await store.load([{ table: STEPS, keys: [{ workflowId: id }], lock: 'latest' }]);
  return { workflow, steps };
}

export type WorkflowChange = Partial<WorkflowRow>;

export const toDead = (now: string, blockedStep: string | null): WorkflowChange => ({
  state: 'dead',
  blockedStep,
  availableAt: now,
  leaseId: null,
});

/** Due at once, with a new set of attempts. */
export const toRunning = (now: string): WorkflowChange => ({
  state: 'running',
  blockedStep: null,
  availableAt: now,
  leaseId: null,
  attempts: 0,
  reportedAttempts: 0,
});

/** Ending the lease keeps a worker that still holds it from recording a failure. */
export const toEnded = (now: string, state: 'finished' | 'cancelled'): WorkflowChange => ({
  state,
  endedAt: now,
  blockedStep: null,
  leaseId: null,
});
