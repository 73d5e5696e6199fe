import type { StoredValue } from '../core/serialization';
import type { TransactionManager } from '../transaction/manager';
import type { MessageRow } from './table';

/**
 * The payload type of each topic. Once it has a member, `enqueue` and `createWorker` accept only its topics.
 *
 * @example
 * declare module 'orderonce' {
 *   interface Topics {
 *     receipt: { orderId: string };
 *   }
 * }
 */
export interface Topics {}

/** A topic of `Topics`, or any string if that has no member. */
export type TopicName = [keyof Topics] extends [never] ? string : keyof Topics & string;

/** The declared payload type of `Topic`, or `Fallback`. */
export type TopicPayload<Topic, Fallback = StoredValue> = Topic extends keyof Topics
  ? Topics[Topic]
  : Fallback;

export interface OutboxMessage<Payload = StoredValue, Topic extends string = string> {
  /** The same on every delivery. Pass it to the receiver as its idempotency key. */
  id: string;
  topic: Topic;
  payload: Payload;
  /** The request that enqueued it. */
  requestId: string;
  /** That request's scope, or empty if it had none. */
  scope: string;
  /** The attempts since it was enqueued or retried as a dead letter, this one included. */
  attempts: number;
  /** False only if no handler has ever been called with this message. */
  isRetry: boolean;
  /** The last error and its causes, in at most 1,000 characters. */
  lastError: string | null;
  createdAt: string;
}

/** Delivers one message, or throws. `signal` aborts shortly before the lease expires. */
export type OutboxHandler<Payload = StoredValue, Topic extends string = string> = (
  message: OutboxMessage<Payload, Topic>,
  options: { signal: AbortSignal },
) => unknown;

/** @internal */
export async function toMessage(manager: TransactionManager, row: MessageRow): Promise<OutboxMessage> {
  const { id, topic, requestId, scope, attempts, lastError, createdAt } = row;
  const payload = (await manager.readValue(row.payload)) as StoredValue;
  // Retrying a dead letter resets `attempts` and keeps `lastError`.
  const isRetry = attempts > 1 || lastError !== null;
  return { id, topic, payload, requestId, scope, attempts, isRetry, lastError, createdAt };
}
