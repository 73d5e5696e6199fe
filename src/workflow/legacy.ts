// Release 0.2.0 kept an unfinished workflow in one row of OutboxMessage. Queries convert such a row in memory,
// and the first write moves it. A 0.2.0 process locks that row for each commit, and fails once it is gone.
import { MESSAGES, type MessageRow } from '../outbox/table';
import type { Selection, Where } from '../store/filter';
import { assertRowCount, type Store } from '../store/store';
import { deriveIdempotencyKey } from './keys';
import { STEPS, WORKFLOWS, type StepRow, type WorkflowSnapshot } from './tables';

/** The values of OutboxMessage.state that stand for each state of a workflow. */
export const LEGACY_STATES = { running: 'workflow', dead: 'workflow_dead' };

interface LegacyPayload {
  seed: string;
  input: string;
  steps: [name: string, result: { ok: boolean; text: string }][];
  waitsFor?: string;
}

const isLegacyWorkflow = ({ state }: MessageRow): boolean => Object.values(LEGACY_STATES).includes(state);

/** Translates a filter on OnceWorkflow. */
export function selectLegacyRows({ name, state, ...where }: Where): Selection<MessageRow> {
  const states = Object.entries(LEGACY_STATES).filter(([key]) => state === undefined || state === key);
  return {
    table: MESSAGES,
    where: { ...where, topic: name, state: { in: states.map(([, value]) => value) } },
  };
}

export function convertLegacyRow(row: MessageRow): WorkflowSnapshot {
  const { id, requestId, scope, lastError, createdAt, availableAt, attempts } = row;
  const { seed, input, steps: results, waitsFor }: LegacyPayload = JSON.parse(row.payload);
  const createStep = (name: string, startedAfter: number): StepRow => ({
    workflowId: id,
    name,
    kind: 'call',
    state: 'started',
    result: null,
    idempotencyKey: deriveIdempotencyKey(seed, name),
    attempts: 1,
    startedAt: createdAt,
    completedAt: null,
    position: null,
    startedAfter,
  });
  const steps = results.map(([name, { ok, text }], index): StepRow => ({
    ...createStep(name, index),
    kind: 'unknown',
    state: ok ? 'completed' : 'refused',
    result: text,
    position: index + 1,
  }));
  if (waitsFor !== undefined) steps.push(createStep(waitsFor, results.length));
  const workflow = {
    id,
    name: row.topic,
    requestId,
    scope,
    state: row.state === LEGACY_STATES.dead ? 'dead' : 'running',
    input,
    blockedStep: waitsFor ?? null,
    lastError,
    cancelReason: null,
    createdAt,
    endedAt: null,
    availableAt,
    attempts,
    reportedAttempts: attempts,
    leaseId: null,
    callWindowStartedAt: createdAt,
    keySeed: seed,
    sourceHash: null,
    importedResultCount: results.length,
    version: 0,
  };
  return { workflow, steps };
}

/** Moves the workflow `id` out of OutboxMessage, if it is there. It keeps its id and its keys. */
export async function importLegacyWorkflow(store: Store, id: string): Promise<void> {
  const [[row]] = await store.load([{ table: MESSAGES, keys: [{ id }], lock: 'update' }]);
  if (!row || !isLegacyWorkflow(row)) return;
  const { workflow, steps } = convertLegacyRow(row);
  await store.save([
    { table: WORKFLOWS, insert: [workflow] },
    { table: STEPS, insert: steps },
  ]);
  assertRowCount(MESSAGES, await store.remove({ table: MESSAGES, where: { id } }), 1);
}
