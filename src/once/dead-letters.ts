import { z } from 'zod';
import { createPage, cursor, pageLimit, type Page, type PageQuery } from '../core/pagination';
import type { StoredValue } from '../core/serialization';
import { exactKey, isUuid, parseOrThrow } from '../core/validation';
import {
  discardDeadMessage,
  listDeadMessages,
  retryDeadMessage,
  retryDeadMessages,
  type DeadMessage,
} from '../outbox/dead-letters';
import { compareStrings } from '../store/table';
import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import { deriveIdempotencyKey } from '../workflow/keys';
import { retryDeadWorkflow, retryDeadWorkflows } from '../workflow/operations';
import { searchWorkflows } from '../workflow/queries';

export interface DeadLetterQuery extends PageQuery {
  /** Only the messages of this topic and the workflows of this name. */
  topic?: string;
}

/** A message that is no longer retried, or such a workflow, whose name is `topic` and whose input is `payload`. */
export interface DeadLetter extends DeadMessage {
  /** Present for a workflow: its `blockedStep`, and that step's key. Both are null if it failed elsewhere. */
  workflow?: { step: string | null; idempotencyKey: string | null };
}

const deadLetterQuery = z.strictObject({
  topic: exactKey.optional(),
  limit: pageLimit,
  cursor: cursor(z.guid()).optional(),
});

/** @internal */
export async function listDeadLetters(
  manager: TransactionManager,
  query: DeadLetterQuery = {},
): Promise<Page<DeadLetter>> {
  const { topic, limit, cursor: afterId } = parseOrThrow(deadLetterQuery, query);
  const search = { topic, afterId, take: limit + 1 };
  const letters = [
    ...(await listDeadMessages(manager, search)),
    ...(await listDeadWorkflows(manager, search)),
  ];
  return createPage(
    letters.toSorted((a, b) => compareStrings(a.id, b.id)),
    limit,
    ({ id }) => id,
  );
}

/** @internal */
export async function retryDeadLetter(manager: TransactionManager, rawId: string): Promise<boolean> {
  const id = parseId('once.retryDeadLetter', rawId);
  if (!id) return false;
  return (await retryDeadMessage(manager, id)) || retryDeadWorkflow(manager, id);
}

/** @internal */
export async function retryDeadLetters(
  manager: TransactionManager,
  query: { topic: string },
): Promise<{ retried: number }> {
  const { topic } = parseOrThrow(z.strictObject({ topic: exactKey }), query);
  assertOutsideCallback('once.retryDeadLetters');
  return {
    retried: (await retryDeadMessages(manager, topic)) + (await retryDeadWorkflows(manager, topic)),
  };
}

/** @internal */
export async function discardDeadLetter(manager: TransactionManager, rawId: string): Promise<boolean> {
  const id = parseId('once.discardDeadLetter', rawId);
  return id !== undefined && discardDeadMessage(manager, id);
}

/** Returns undefined for a string that cannot be a dead letter's id. */
function parseId(operation: string, rawId: string): string | undefined {
  const { id } = parseOrThrow(z.object({ id: z.string().trim().toLowerCase() }), { id: rawId });
  assertOutsideCallback(operation);
  return isUuid(id) ? id : undefined;
}

async function listDeadWorkflows(
  manager: TransactionManager,
  { topic, afterId, take }: { topic?: string; afterId?: string; take: number },
): Promise<DeadLetter[]> {
  const where = { state: 'dead', name: topic, id: { gt: afterId } };
  const snapshots = await searchWorkflows(manager, {
    operation: 'once.listDeadLetters',
    where,
    direction: 'asc',
    take,
  });
  return Promise.all(
    snapshots.map(async ({ workflow }) => {
      const { id, name, input, requestId, scope, attempts, lastError, createdAt, blockedStep, keySeed } =
        workflow;
      const payload = (await manager.readValue(input!)) as StoredValue;
      const step = {
        step: blockedStep,
        idempotencyKey: blockedStep && deriveIdempotencyKey(keySeed, blockedStep),
      };
      return { id, topic: name, payload, requestId, scope, attempts, lastError, createdAt, workflow: step };
    }),
  );
}
