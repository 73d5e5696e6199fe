// What an operator does to a workflow. Each is one transaction under the workflow's lock, and is safe to repeat.
import { z } from 'zod';
import { OrderOnceError } from '../core/errors';
import { storedText } from '../core/serialization';
import { exactKey, isUuid, parseOrThrow } from '../core/validation';
import { completeRunningRecord } from '../idempotency/record';
import { getServerTimestamp } from '../outbox/leases';
import type { Change } from '../store/filter';
import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import type { Definition } from './definitions';
import { hasResult } from './history';
import { searchWorkflows, toWorkflowDetails, workflowId } from './queries';
import { createVersion, getRequestKey, lockWorkflow, toEnded, toRunning, type WorkflowChange } from './rows';
import { STEPS, WORKFLOWS, type WorkflowSnapshot } from './tables';
import type { WorkflowCancelled, WorkflowDetails } from './types';

type Save = (change: WorkflowChange, ...changes: Change[]) => Promise<void>;

/** Returns undefined if there is no such workflow. */
async function editWorkflow<Result>(
  manager: TransactionManager,
  { operation, id }: { operation: string; id: string },
  edit: (snapshot: WorkflowSnapshot, now: string, save: Save) => Promise<Result>,
): Promise<Result | undefined> {
  assertOutsideCallback(operation);
  if (!isUuid(id)) return undefined;
  return manager.runTransactionWithRetry({ operation }, async (tx) => {
    const snapshot = await lockWorkflow(tx, id);
    const save: Save = (change, ...changes) => {
      const patch = { where: { id }, data: { version: createVersion(), ...change }, expectedCount: 1 };
      return tx.store.save([{ table: WORKFLOWS, patch }, ...changes]);
    };
    return snapshot && edit(snapshot, getServerTimestamp(manager), save);
  });
}

const restartCallWindow = (now: string): WorkflowChange => ({ ...toRunning(now), callWindowStartedAt: now });

const resolveArguments = z.object({ id: workflowId, step: exactKey, value: z.unknown().optional() });
const resolvedValue = z.object({ value: storedText });

export async function resolveCall(definition: Definition, args: object): Promise<boolean> {
  const { id, step: name, value: rawValue } = parseOrThrow(resolveArguments, args);
  const schema = Object.hasOwn(definition.resultSchemas, name)
    ? definition.resultSchemas[name]!
    : z.unknown();
  const validated = parseOrThrow(z.object({ value: schema }), { value: rawValue });
  const { value } = parseOrThrow(resolvedValue, validated);
  const manager = definition.getManager().withoutOnBegin();
  const isResolved = await editWorkflow(
    manager,
    { operation: 'once.resolve', id },
    async (snapshot, now, save) => {
      const { workflow, steps } = snapshot;
      if (workflow.name !== definition.name || workflow.endedAt) return false;
      const step = steps.find((each) => each.name === name && each.kind !== 'write');
      if (!step) throw createUnknownCallError(snapshot, name);
      if (hasResult(step)) {
        if (step.result === value) return true;
        const isUsed = steps.some(
          ({ state, startedAfter }) => state !== 'blocked' && startedAfter >= step.position!,
        );
        if (step.state !== 'resolved' || isUsed) return false;
      }
      const position = step.position ?? steps.filter(hasResult).length + 1;
      const resolved = { ...step, state: 'resolved', result: value, position, completedAt: now };
      await save(restartCallWindow(now), { table: STEPS, update: [resolved] });
      return true;
    },
  );
  return isResolved ?? false;
}

function createUnknownCallError({ workflow, steps }: WorkflowSnapshot, name: string): OrderOnceError {
  const pending = steps.find((step) => !hasResult(step));
  const remedy = pending
    ? `It waits for the step ${pending.name}.`
    : 'It waits for no call. If it is dead, correct the cause in its lastError and call once.retryDeadLetter.';
  const message = `Workflow ${workflow.id} has no call named ${name}. ${remedy}`;
  return new OrderOnceError('invalid_input', message, { requestId: workflow.requestId });
}

/** Returns false unless the workflow was dead. */
export async function retryDeadWorkflow(manager: TransactionManager, id: string): Promise<boolean> {
  // An attempt whose COMMIT response was lost may have changed the state already.
  let wasDead = false;
  await editWorkflow(manager, { operation: 'once.retryDeadLetter', id }, async ({ workflow }, now, save) => {
    if (workflow.state !== 'dead') return;
    wasDead = true;
    await save(restartCallWindow(now));
  });
  return wasDead;
}

/** Returns the count. It pages by id, so a workflow that becomes dead again meanwhile is not retried twice. */
export async function retryDeadWorkflows(manager: TransactionManager, name: string): Promise<number> {
  const search = { operation: 'once.retryDeadLetters', direction: 'asc', take: 100 } as const;
  let retriedCount = 0;
  let afterId: string | undefined;
  do {
    const page = await searchWorkflows(manager, {
      ...search,
      where: { state: 'dead', name, id: { gt: afterId } },
    });
    for (const { workflow } of page) if (await retryDeadWorkflow(manager, workflow.id)) retriedCount++;
    afterId = page[search.take - 1]?.workflow.id;
  } while (afterId);
  return retriedCount;
}

const cancelArguments = z.object({
  id: workflowId,
  options: z.strictObject({ reason: exactKey }),
});

/** The reason is for operators, and an end user may see this. */
const CANCELLED: WorkflowCancelled = {
  code: 'workflow_cancelled',
  message: 'This request was cancelled before it finished. Part of it may have taken effect.',
};

export async function cancelWorkflow(
  manager: TransactionManager,
  args: object,
): Promise<WorkflowDetails | null> {
  const { id, options } = parseOrThrow(cancelArguments, args);
  const call = { operation: 'once.cancelWorkflow', id };
  const snapshot = await editWorkflow(manager, call, async ({ workflow, steps }, now, save) => {
    if (workflow.endedAt) return { workflow, steps };
    const change = { ...toEnded(now, 'cancelled'), cancelReason: options.reason };
    await save(
      change,
      completeRunningRecord(getRequestKey(workflow), { ok: false, text: JSON.stringify(CANCELLED) }),
    );
    return { workflow: { ...workflow, ...change }, steps };
  });
  if (!snapshot) return null;
  return toWorkflowDetails(manager, {
    ...snapshot,
    steps: snapshot.steps.filter(({ state }) => state !== 'blocked'),
  });
}
