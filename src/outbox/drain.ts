import { z } from 'zod';
import { callback, exactKey, parseOrThrow } from '../core/validation';
import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import { consumerOptions } from './consumer';
import { createMessageConsumer, deliveryOptions, type DeliveryOptions } from './deliver';
import type { OutboxHandler, OutboxMessage, TopicPayload } from './message';

export interface DrainOptions<Topic extends string = string> extends DeliveryOptions {
  /** The topics that the handler can deliver. With `'all'` it is also called with topics that are added later. */
  topics: readonly Topic[] | 'all';
  /** The maximum number of messages. Default 100. */
  limit?: number;
  /** Stops the leasing of messages. Running handlers finish. */
  signal?: AbortSignal;
}

/** A handler of several topics. A check of `message.topic` narrows `message.payload`. */
export type DrainHandler<Topic extends string> = (
  message: { [Name in Topic]: OutboxMessage<TopicPayload<Name>, Name> }[Topic],
  options: { signal: AbortSignal },
) => unknown;

export interface DrainReport {
  delivered: number;
  /** Failed, and will be retried. */
  failed: number;
  /** Became dead letters. */
  dead: number;
  /** `limit` or `signal` ended the call before it had taken every due message. */
  hasMore: boolean;
}

const drainOptions = consumerOptions.extend({
  ...deliveryOptions.shape,
  handler: callback<OutboxHandler>(),
  topics: z.union(
    [z.literal('all'), z.array(exactKey).min(1).max(100)],
    "must be a list of the 1 to 100 topics that the handler delivers, or 'all'",
  ),
});

/** @internal */
export async function drainOutbox(
  manager: TransactionManager,
  handler: unknown,
  options: DrainOptions,
): Promise<DrainReport> {
  const settings = parseOrThrow(drainOptions, { ...options, handler });
  const operation = 'once.drainOutbox';
  assertOutsideCallback(operation);
  const { succeeded, ...report } = await createMessageConsumer(manager, { ...settings, operation }).run();
  return { delivered: succeeded, ...report };
}
