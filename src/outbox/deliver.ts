import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { z } from 'zod';
import { getBackoffMs } from '../core/backoff';
import { formatError } from '../core/error-text';
import { isNonRetryableError } from '../core/errors';
import { callHook } from '../core/hooks';
import { getInstruments } from '../core/metrics';
import { reportHandlerError } from '../core/telemetry';
import { MAX_DELAY_MS } from '../core/validation';
import type { TransactionManager } from '../transaction/manager';
import { Consumer, consumerOptions, type ConsumerSettings } from './consumer';
import { getServerTimestamp } from './leases';
import { toMessage, type OutboxHandler } from './message';
import type { ExecutionResult } from './recorder';
import { MESSAGES, type MessageRow } from './table';

const MAX_BACKOFF_MS = 3_600_000;
/** The fraction of a lease that is reserved for recording the handler's result. */
const RECORDING_RATIO = 0.1;

export interface DeliveryOptions {
  /** How many messages are handled at once. Default 10. */
  concurrency?: number;
  /** How long a crashed process's messages wait. A handler's timeout is 90% of it. Default 60,000. */
  leaseMs?: number;
  /** Attempts after which a message becomes a dead letter. Default 60, which takes at least 25 hours. */
  maxAttempts?: number;
  /** The minimum delay after the first failure. It doubles each time, up to an hour. Default 5,000. */
  backoffMs?: number;
}

/** Identifies the message whose delivery failed. */
export interface DeliveryFailure {
  id: string;
  topic: string;
  requestId: string;
  attempts: number;
  /** It has become a dead letter. */
  isDead: boolean;
}

/** @internal */
export const deliveryOptions = consumerOptions.pick({ concurrency: true }).extend({
  leaseMs: z.int().min(1).max(MAX_DELAY_MS).default(60_000),
  maxAttempts: z.int().min(1).default(60),
  backoffMs: z.int().min(1).default(5000),
});

interface DeliverySettings
  extends
    Required<DeliveryOptions>,
    Pick<ConsumerSettings<MessageRow>, 'operation' | 'limit' | 'signal' | 'worker'> {
  topics: readonly string[] | 'all';
  handler: OutboxHandler;
  onError?(error: unknown, failure: DeliveryFailure): unknown;
}

/** @internal */
export function createMessageConsumer(
  manager: TransactionManager,
  settings: DeliverySettings,
): Consumer<MessageRow> {
  const topics = settings.topics === 'all' ? [undefined] : [...new Set(settings.topics)];
  // A consumer has no tenant to give onBegin.
  return new Consumer(manager.withoutOnBegin(), {
    ...settings,
    table: MESSAGES,
    queues: topics.map((topic) => ({ state: 'pending', topic })),
    execute: (row) => deliverMessage(manager, row, settings),
    // On this process's clock, as is the time that `prune` compares it with.
    getSuccessData: () => ({ state: 'delivered', availableAt: new Date().toISOString() }),
    canPrefetch: ({ attempts }) => attempts < settings.maxAttempts,
  });
}

/** Never rejects, and resolves before the lease expires. */
async function deliverMessage(
  manager: TransactionManager,
  row: MessageRow,
  settings: DeliverySettings,
): Promise<ExecutionResult<MessageRow>> {
  const { id, topic, requestId, attempts } = row;
  const startedAt = performance.now();
  let result: ExecutionResult<MessageRow> = { row, outcome: 'succeeded' };
  try {
    await callHandler(manager, row, settings);
  } catch (error) {
    const isDead = attempts >= settings.maxAttempts || isNonRetryableError(error);
    const availableAt = isDead
      ? new Date().toISOString()
      : getServerTimestamp(manager, getBackoffMs(attempts, settings.backoffMs, MAX_BACKOFF_MS));
    const data = { state: isDead ? 'dead' : 'pending', availableAt, lastError: formatError(error) };
    result = { row, outcome: isDead ? 'dead' : 'failed', data };
    callHook(settings.onError, error, { id, topic, requestId, attempts, isDead });
    const durationMs = performance.now() - startedAt;
    const event = { operation: settings.operation, requestId, attempt: attempts, durationMs };
    reportHandlerError(manager.settings.onEvent, { ...event, messageId: id, topic, isDead, error });
  }
  const outcome = result.outcome === 'succeeded' ? 'delivered' : result.outcome;
  getInstruments()?.deliveries.add(1, { 'orderonce.topic': topic, 'orderonce.outcome': outcome });
  return result;
}

async function callHandler(
  manager: TransactionManager,
  row: MessageRow,
  { handler, leaseMs, maxAttempts }: DeliverySettings,
): Promise<void> {
  if (row.attempts > maxAttempts) {
    throw new Error(
      `The message has used maxAttempts (${maxAttempts}) with no result. Its handler may crash the process.`,
    );
  }
  const remainingMs = Date.parse(row.availableAt) - manager.database.dialect.clock.getTime();
  const timeoutMs = remainingMs - leaseMs * RECORDING_RATIO;
  // Another process may hold the message by now.
  if (timeoutMs <= 0) throw new Error(`leaseMs (${leaseMs}) elapsed before the handler could be called.`);

  const controller = new AbortController();
  const options = {
    // Node creates the signal on first access, which takes longer than the rest of a delivery.
    get signal(): AbortSignal {
      return controller.signal;
    },
  };
  const { promise, resolve, reject } = Promise.withResolvers<unknown>();
  const timer = setTimeout(() => {
    const error = new Error(`The handler did not finish within 90% of leaseMs (${leaseMs}).`);
    reject(error);
    controller.abort(error);
  }, timeoutMs);
  toMessage(manager, row)
    .then((message) => handler(message, options))
    .then(resolve, reject);
  try {
    await promise;
  } finally {
    clearTimeout(timer);
  }
}
