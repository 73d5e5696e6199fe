import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { Failure, FaultProxy, Moment } from 'orderonce/testing';
import type { ClientOptions, PrismaClient } from '../support/create-client';
import { runSql } from '../support/create-database';
import { embedded, provider, type useDatabase } from '../support/database';
import { terminateBackend } from '../support/terminate-backend';
import type { Scenario } from './scenarios';
import { isAutocommit, splitByTransaction } from './traffic';

type TestFileDatabase = ReturnType<typeof useDatabase>;
type FaultKind = Failure | 'terminated';
type MatrixCell = Moment & { how: FaultKind };

/** The embedded database has no backend to terminate, and an orphan there blocks every other connection. */
const FAULT_KINDS: FaultKind[] = embedded
  ? ['close', 'reset']
  : ['close', 'reset', 'silence', 'half-open', 'cut', 'terminated'];

export const MATRIX_TIMEOUT_MS = 600_000;

export interface MatrixOptions {
  /** The maximum number of concurrent cells. The workers are distributed over `databases`. */
  concurrency: number;
  databases: TestFileDatabase[];
  client?: ClientOptions;
  shop?: { timeoutMs?: number };
  /** Creates a new shop for each cell, so that the statements of a first call are in the matrix too. */
  cold?: boolean;
}

/** Runs one cell at a time, behind its own proxy. */
interface MatrixWorker {
  db: TestFileDatabase;
  proxy: FaultProxy;
  prisma: PrismaClient;
  /** A shop that has made its first call. */
  warm: ReturnType<TestFileDatabase['shop']>;
  direct: ReturnType<TestFileDatabase['shop']>;
  /** Shared with other workers. */
  startQueue: { last: Promise<unknown> };
}

/**
 * Returns a function that records the statements of a scenario, then runs it once for every statement,
 * moment and kind of fault, and returns the failures.
 */
export function useMatrix(options: MatrixOptions): (scenario: Scenario) => Promise<string[]> {
  const { databases } = options;
  const workers: MatrixWorker[] = [];

  beforeAll(async () => {
    const directShops = databases.map((db) => db.shop());
    const startQueues = Array.from({ length: 3 }, () => ({ last: Promise.resolve() }));
    const count = Math.min(options.concurrency, await getMaxWorkerCount(databases[0]!.url));
    for (let index = 0; index < count; index++) {
      const db = databases[index % databases.length]!;
      const proxy = await db.proxy();
      const prisma = db.connect({ url: proxy.url, size: 3, ...options.client });
      const warm = db.shop({ prisma, ...options.shop });
      await warm.once.get({ operation: 'warm', requestId: 'up' });
      const startQueue = startQueues[index % startQueues.length]!;
      workers.push({ db, proxy, prisma, warm, startQueue, direct: directShops[index % databases.length]! });
    }
  }, MATRIX_TIMEOUT_MS);

  /** Returns the statements that the call sent, and whether its fault fired. */
  async function runCell(worker: MatrixWorker, scenario: Scenario, fault?: MatrixCell) {
    const { db, proxy, prisma, direct, startQueue } = worker;
    const shop = options.cold ? db.shop({ prisma, ...options.shop }) : worker.warm;
    const { call, verify } = await scenario({ key: randomUUID(), shop, direct, prisma: db.prisma });

    // Many cells may wait for a timeout concurrently, but few may start together: on a busy machine they
    // would exceed their deadlines.
    const previousStart = startQueue.last;
    const { promise: started, resolve: startNext } = Promise.withResolvers<void>();
    startQueue.last = started;
    await previousStart;

    const startIndex = proxy.statements.length;
    const injectedFault = fault && injectFault(worker, fault);
    void injectedFault?.reached.then(() => delay(30)).then(startNext);
    try {
      const result = await call().finally(startNext);
      const fired = await injectedFault?.hasFired();
      expect(splitByTransaction(proxy.statements).escaped).toEqual([]);
      await verify(result);
      return { sent: splitByTransaction(proxy.statements.slice(startIndex)).inside, fired };
    } finally {
      proxy.restore();
    }
  }

  // A slow statement is treated as a lock wait. The call then sends others, and may miss its fault.
  async function runUntilFired(worker: MatrixWorker, scenario: Scenario, cell: MatrixCell): Promise<void> {
    for (let run = 0; run < 3; run++) if ((await runCell(worker, scenario, cell)).fired) return;
    throw new Error('The fault did not fire.');
  }

  async function recordStatements(scenario: Scenario): Promise<string[]> {
    const { sent } = await runCell(workers[0]!, scenario);
    const secondRun = await runCell(workers[0]!, scenario);
    return secondRun.sent.length < sent.length ? secondRun.sent : sent;
  }

  return async (scenario) => {
    const statements = await recordStatements(scenario);
    expect(statements.includes('COMMIT') || statements.some(isAutocommit)).toBe(true);
    const cells = statements.flatMap((match, index) => {
      const nth = statements.slice(0, index + 1).filter((sql) => sql === match).length;
      return (['before', 'after'] as const).flatMap((when) =>
        FAULT_KINDS.map((how) => ({ match, nth, when, how })),
      );
    });

    const problems: string[] = [];
    async function runWorker(worker: MatrixWorker): Promise<void> {
      while (cells.length > 0) {
        const cell = cells.pop()!;
        await runUntilFired(worker, scenario, cell).catch((error) => {
          const statement = cell.match.replace(/\s+/g, ' ').slice(0, 70);
          problems.push(`${cell.how} ${cell.when} #${cell.nth} ${statement}: ${error.message}`);
        });
      }
    }
    await Promise.all(workers.map(runWorker));
    return problems;
  };
}

/** A worker uses up to five connections, and other test files share the server. */
async function getMaxWorkerCount(url: string): Promise<number> {
  if (embedded) return 1;
  const setting = provider === 'mysql' ? '@@max_connections' : "current_setting('max_connections')";
  const [row] = await runSql(url, `SELECT ${setting} AS max_count`);
  return Math.ceil(Number(row!.max_count) / 15);
}

function injectFault({ db, proxy }: MatrixWorker, { how, ...moment }: MatrixCell) {
  if (how !== 'terminated') {
    const fault = proxy.inject({ ...moment, how });
    return { reached: fault.reached, hasFired: async () => fault.fired };
  }
  const barrier = proxy.pause(moment);
  const terminated = barrier.reached
    .then(({ backendId }) => terminateBackend(db.url, backendId))
    .catch(() => false)
    .finally(barrier.release);
  return { reached: barrier.reached, hasFired: async () => barrier.fired && terminated };
}
