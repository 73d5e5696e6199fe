import { setTimeout as delay } from 'node:timers/promises';
import { createWorker, type Worker } from '../../src';
import { useDatabase } from '../support/database';

/** Long enough that only the first poll happens during a test. */
export const NO_POLLING = { pollIntervalMs: 600_000 };
export const EMPTY_REPORT = { delivered: 0, finished: 0, released: 0, failed: 0, dead: 0, hasMore: false };

export async function waitUntil(predicate: () => unknown): Promise<void> {
  while (!(await predicate())) await delay(10);
}

/** A database whose outbox is emptied, and whose workers are stopped, after each test. */
export function useOutbox() {
  const db = useDatabase();
  const workers: Worker[] = [];
  let once: any;
  afterEach(async () => {
    await Promise.all(workers.splice(0).map((worker) => worker.stop()));
    await db.prisma.outboxMessage.deleteMany();
  });
  const outbox = {
    db,
    get once() {
      return (once ??= db.once());
    },
    createWorker(options: object): Worker {
      workers.push(createWorker({ ...(!('shop' in options) && { once: outbox.once }), ...options } as never));
      return workers.at(-1)!;
    },
    /** The payloads are 0 to `count` - 1. */
    enqueue: (topic: string, count = 1, sender = outbox.once) =>
      sender.run({ operation: 'notify', input: null }, ({ enqueue }) => {
        for (let index = 0; index < count; index++) enqueue(topic, index);
      }),
    countMessages: (where: object): Promise<number> => db.prisma.outboxMessage.count({ where }),
    /** Ends every lease, delay and backoff. */
    makeAllDue: () =>
      db.prisma.outboxMessage.updateMany({ where: { state: 'pending' }, data: { availableAt: new Date(0) } }),
  };
  return outbox;
}
