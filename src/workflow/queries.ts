import { z } from 'zod';
import { createPage, cursor, pageLimit, type Page } from '../core/pagination';
import type { StoredValue } from '../core/serialization';
import { exactKey, isUuid, parseOrThrow, requestId } from '../core/validation';
import { scope } from '../idempotency/request';
import type { Search } from '../store/filter';
import { compareStrings } from '../store/table';
import type { TransactionManager } from '../transaction/manager';
import { convertLegacyRow, selectLegacyRows } from './legacy';
import { STEPS, WORKFLOWS, type StepRow, type WorkflowRow, type WorkflowSnapshot } from './tables';
import type { WorkflowDetails, WorkflowStep, WorkflowSummary } from './types';

export const workflowId = z.string().trim().toLowerCase();

const workflowsQuery = z.strictObject({
  name: exactKey.optional(),
  state: z.enum(['running', 'dead', 'finished', 'cancelled']).optional(),
  requestId: requestId.optional(),
  scope,
  limit: pageLimit,
  cursor: cursor(z.guid()).optional(),
});

interface WorkflowSearch extends Pick<Search, 'where'> {
  operation: string;
  /** By id. */
  direction: 'asc' | 'desc';
  take: number;
  withSteps?: true;
}

/** Includes the workflows that release 0.2.0 left in OutboxMessage. */
export async function searchWorkflows(
  manager: TransactionManager,
  { operation, where, direction, take, withSteps }: WorkflowSearch,
): Promise<WorkflowSnapshot[]> {
  const page = { orderBy: ['id', direction] as Search['orderBy'], take };
  const children = withSteps && { table: STEPS, column: 'workflowId' };
  // In this order, a row that is imported between the two reads is found twice, and never missed.
  const legacy = await manager.read({ operation }, ({ store }) =>
    store.search({ ...selectLegacyRows(where), ...page }),
  );
  const current = await manager.read({ operation }, ({ store }) =>
    store.search({ table: WORKFLOWS, where, children, ...page }),
  );
  const steps = Map.groupBy(current.children, (step) => step.workflowId);
  const snapshots = [
    ...legacy.rows.map(convertLegacyRow),
    ...current.rows.map((workflow) => ({ workflow, steps: steps.get(workflow.id) ?? [] })),
  ];
  const sign = direction === 'asc' ? 1 : -1;
  return [...new Map(snapshots.map((snapshot) => [snapshot.workflow.id, snapshot])).values()]
    .sort((a, b) => sign * compareStrings(a.workflow.id, b.workflow.id))
    .slice(0, take);
}

export async function listWorkflows(
  manager: TransactionManager,
  query: unknown = {},
): Promise<Page<WorkflowSummary>> {
  const { limit, cursor: beforeId, ...filter } = parseOrThrow(workflowsQuery, query);
  const snapshots = await searchWorkflows(manager, {
    operation: 'once.listWorkflows',
    where: { ...filter, id: beforeId === undefined ? undefined : { lt: beforeId } },
    direction: 'desc',
    take: limit + 1,
  });
  return createPage(
    snapshots.map(({ workflow }) => toWorkflowSummary(workflow)),
    limit,
    ({ id }) => id,
  );
}

export async function getWorkflow(
  manager: TransactionManager,
  rawId: unknown,
): Promise<WorkflowDetails | null> {
  const { id } = parseOrThrow(z.object({ id: workflowId }), { id: rawId });
  if (!isUuid(id)) return null;
  const search = { where: { id }, direction: 'asc', take: 1, withSteps: true } as const;
  const [snapshot] = await searchWorkflows(manager, { operation: 'once.getWorkflow', ...search });
  return snapshot ? toWorkflowDetails(manager, snapshot) : null;
}

function toWorkflowSummary(row: WorkflowRow): WorkflowSummary {
  const { id, name, attempts, blockedStep, lastError, cancelReason, createdAt, endedAt } = row;
  const state = row.state as WorkflowSummary['state'];
  return {
    id,
    name,
    requestId: row.requestId,
    scope: row.scope,
    state,
    attempts,
    blockedStep,
    lastError,
    cancelReason,
    createdAt,
    dueAt: state === 'running' ? row.availableAt : null,
    endedAt,
  };
}

const compareSteps = (a: StepRow, b: StepRow): number =>
  a.startedAfter - b.startedAfter || compareStrings(a.name, b.name);

export async function toWorkflowDetails(
  manager: TransactionManager,
  { workflow, steps }: WorkflowSnapshot,
): Promise<WorkflowDetails> {
  const readValue = (text: string | null) => manager.readValue(text ?? 'null') as Promise<StoredValue>;
  const toStep = async (row: StepRow): Promise<WorkflowStep> => {
    const { name, kind, state, idempotencyKey, attempts, startedAt, completedAt } = row;
    const result = await readValue(row.result);
    return { name, kind, state, idempotencyKey, attempts, startedAt, completedAt, result } as WorkflowStep;
  };
  return {
    ...toWorkflowSummary(workflow),
    input: await readValue(workflow.input),
    steps: await Promise.all(steps.toSorted(compareSteps).map(toStep)),
  };
}
