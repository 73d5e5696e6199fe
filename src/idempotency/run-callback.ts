import { z } from 'zod';
import { exactKey, YEAR_MS } from '../core/validation';
import { storedText } from '../core/serialization';
import { createMessageRow, MESSAGES, type MessageRow } from '../outbox/table';
import type { Change } from '../store/filter';
import type { Transaction } from '../transaction/transaction';
import { CallbackOutput } from './callback-output';
import { RUNNING_REQUEST, type RunContext, type RunningRequest } from './context';
import { acquireLock } from './lock';
import type { RecordKey } from './table';

export type Work = (context: RunContext<unknown>) => unknown;

const messageOutput = z.object({
  topic: exactKey,
  payload: storedText,
  options: z.strictObject({ delayMs: z.int().min(0).max(YEAR_MS).default(0) }),
});

/** Returns the callback's result as stored text, and the changes to save with it. Throws a `RefusalResult` if it refuses. */
export async function runCallback(
  tx: Transaction,
  id: RecordKey,
  work: Work,
  lockKey?: string,
): Promise<{ result: string; changes: Change[] }> {
  const { guard } = tx;
  const output = new CallbackOutput(id.requestId, (error) => {
    error.message += ' Nothing was committed.';
    guard.markRollbackOnly(error);
  });
  const messages = new Set<MessageRow>();
  let hasEnded = false;

  function enqueue(topic: string, payload: unknown, options: unknown = {}): void {
    if (hasEnded) throw new Error('This request has ended. Call enqueue before the callback returns.');
    const content = output.parse(messageOutput, { topic, payload, options });
    const nowMs = tx.session.clock.getTime();
    const message = createMessageRow(id, content.topic, content.payload, content.options.delayMs, nowMs);
    guard.onRollback(() => messages.delete(message));
    messages.add(message);
  }

  const lockChanges = await acquireLock(tx, lockKey);
  const result = await tx.runCallback((client, callback) => {
    const context = {
      [RUNNING_REQUEST]: { tx, callback, id } satisfies RunningRequest,
      tx: client,
      requestId: id.requestId,
      refuse: output.refuse,
      enqueue: (...args: Parameters<typeof enqueue>) => callback.enter(() => enqueue(...args)),
    };
    return work(context as unknown as RunContext<unknown>);
  });
  // Also before a refusal, so that a query that was not awaited is not rejected with no handler.
  await guard.drain();
  hasEnded = true;
  const verdict = output.toVerdict(result);
  if (!verdict.ok) throw verdict;
  return { result: verdict.text, changes: [{ table: MESSAGES, insert: [...messages] }, ...lockChanges] };
}
