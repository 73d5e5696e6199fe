import { AsyncResource } from 'node:async_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { Mutex } from '../core/mutex';
import { runAround } from '../outbox/around';
import type { Consumer } from '../outbox/consumer';
import { createMessageConsumer } from '../outbox/deliver';
import { getServerTimestamp, readServerTime } from '../outbox/leases';
import type { OutboxHandler } from '../outbox/message';
import { MESSAGES, type MessageRow } from '../outbox/table';
import type { Change } from '../store/filter';
import { commitListeners } from '../transaction/commit-listeners';
import type { TransactionManager } from '../transaction/manager';
import type { WorkerConfig } from './options';
import type { RunState } from './run-state';

const OPERATION = 'worker.deliver';

/** Runs one consumer for each topic that has due messages, so that a topic's backlog takes no slot from another. */
export class TopicConsumers {
  private readonly consumers = new Map<string, Consumer<MessageRow>>();
  private readonly runs = new Set<Promise<void>>();
  private readonly handlers: Map<string, OutboxHandler>;
  private readonly isolationMutex = new Mutex();
  private readonly timers = new Set<NodeJS.Timeout>();
  /** Bound, so that a handler never inherits the async context, and with it the tenant, of a request that committed. */
  private readonly commitListener = AsyncResource.bind((changes: Change[]) => this.onCommit(changes));
  /** Set once the estimate of the database's clock is fresh. */
  private manager?: TransactionManager;

  constructor(
    private readonly config: WorkerConfig,
    private readonly state: RunState,
  ) {
    this.handlers = new Map(Object.entries(config.handlers));
    commitListeners.add(this.commitListener);
  }

  /** Wakes the topics that have due messages, in one statement for all of them. */
  async poll(): Promise<void> {
    const topics = [...this.handlers.keys()].filter((topic) => !this.consumers.get(topic)?.isPolling);
    if (topics.length === 0) return;
    const call = { operation: 'worker.poll', signal: this.state.signal };
    const { manager } = this;
    if (!manager) return this.wakeAllTopics(call);
    const where = {
      state: 'pending',
      topic: { in: topics },
      availableAt: { lte: getServerTimestamp(manager) },
    };
    const groups = await manager.read(call, async ({ store, session }) => {
      const due = await store.summarize({ table: MESSAGES, where, groupBy: 'topic', min: 'availableAt' });
      await session.getServerTime();
      return due;
    });
    for (const { key } of groups) this.wakeTopic(key);
  }

  async waitUntilIdle(): Promise<void> {
    while (this.runs.size > 0) await Promise.all(this.runs);
  }

  /** Stops waking on commits, and waits for the consumers. */
  async close(): Promise<void> {
    commitListeners.delete(this.commitListener);
    for (const timer of this.timers) clearTimeout(timer);
    await this.waitUntilIdle();
  }

  /** The first poll does not count due messages, since one topic's backlog would delay the start of the others. */
  private async wakeAllTopics(call: { operation: string; signal: AbortSignal }): Promise<void> {
    const manager = this.config.runtime.getManager().withoutOnBegin();
    await readServerTime(manager, call);
    this.manager = manager;
    for (const topic of this.handlers.keys()) this.wakeTopic(topic);
  }

  private onCommit(changes: Change[]): void {
    // The first poll will wake every topic.
    if (!this.manager) return;
    const messages = changes.flatMap(({ table, insert = [] }) =>
      table.name === MESSAGES.name ? (insert as MessageRow[]) : [],
    );
    const immediate = messages.filter(({ availableAt, createdAt }) => availableAt === createdAt);
    for (const [topic, { availableAt }] of new Map(immediate.map((message) => [message.topic, message]))) {
      // The clock's estimate may have been corrected backwards since the message was stamped.
      const delayMs = Date.parse(availableAt) - this.manager.database.dialect.clock.getTime();
      if (delayMs <= 0) this.wakeTopic(topic);
      else if (delayMs < this.config.pollIntervalMs) this.wakeTopicAfter(topic, delayMs);
    }
  }

  private wakeTopicAfter(topic: string, delayMs: number): void {
    const timer = setTimeout(() => {
      this.timers.delete(timer);
      this.wakeTopic(topic);
    }, delayMs + 1);
    this.timers.add(timer);
  }

  private wakeTopic(topic: string): void {
    const { config, state } = this;
    const handler = this.handlers.get(topic);
    if (!handler || this.consumers.get(topic)?.wake()) return;
    const consumer = createMessageConsumer(this.manager!, {
      ...config,
      operation: OPERATION,
      topics: [topic],
      limit: Infinity,
      signal: state.signal,
      handler: (message, options) => runAround(config.around, message, () => handler(message, options)),
      onError: (error, failure) => state.reportError(error, { source: 'handler', ...failure }),
      worker: {
        isolationMutex: this.isolationMutex,
        onError: (error) => state.reportTaskError(error, 'outbox'),
      },
    });
    this.consumers.set(topic, consumer);
    const run = consumer.run().then(({ succeeded, failed, dead, hasMore }) => {
      state.addToReport({ delivered: succeeded, failed, dead }, hasMore);
      this.runs.delete(run);
    });
    this.runs.add(run);
  }
}
