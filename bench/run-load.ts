import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { startFaultProxy } from 'orderonce/testing';
import { getMedian, getPercentile } from './statistics';
import { createOwnTables } from './own-tables';
import { verifyRows } from './verify-rows';
import type { Round, RoundResult } from './worker';
import { createSeededDatabase, type ContenderOptions } from './workload';

export interface Load extends Omit<Round, 'durationMs'>, ContenderOptions {
  name: string;
  /** The callers are distributed over this many processes, each with its own pool. */
  processes?: number;
  /** Added to every round trip by a proxy. */
  latencyMs?: number;
  contenders: string[];
}

export interface Result {
  contender: string;
  ratePerSecond: { median: number; min: number; max: number };
  p99Ms: number;
}

interface Runner {
  name: string;
  runRound(round: Round): Promise<RoundResult>;
  stop(): Promise<void>;
}

const MAX_WARM_UP_MS = 3000;

async function startRunner(
  name: string,
  serverUrl: string,
  { processes = 1, latencyMs, withMessage }: Load,
): Promise<Runner> {
  const database = await createSeededDatabase(serverUrl);
  if (name.endsWith('own-tables')) await createOwnTables(database.url);
  const proxy = latencyMs ? await startFaultProxy(database.url, { latencyMs, record: false }) : undefined;
  const workers: ChildProcess[] = [];
  const runWorkerRound = async (worker: ChildProcess, round: Round): Promise<RoundResult> => {
    worker.send(round);
    return (await once(worker, 'message'))[0];
  };
  // Sequentially, because DBOS creates its tables as it starts.
  while (workers.length < processes) {
    const worker = fork(require.resolve('./worker.ts'), [
      name,
      proxy?.url ?? database.url,
      JSON.stringify({ withMessage }),
    ]);
    worker.on('exit', (code) => code && process.exit(code));
    await runWorkerRound(worker, { callers: 0, durationMs: 0 });
    workers.push(worker);
  }
  let totalOrderCount = 0;
  return {
    name,
    async runRound(round) {
      const callers = name === 'server-only' ? 1 : round.callers / processes;
      const roundResults = await Promise.all(
        workers.map((worker) => runWorkerRound(worker, { ...round, callers })),
      );
      const orderCount = roundResults.reduce((sum, result) => sum + result.orderCount, 0);
      if (!round.replay) totalOrderCount += orderCount;
      const elapsedMs = Math.max(...roundResults.map((result) => result.elapsedMs));
      return { orderCount, elapsedMs, latenciesMs: roundResults.flatMap((result) => result.latenciesMs) };
    },
    async stop() {
      await Promise.all(workers.map((worker) => (worker.disconnect(), once(worker, 'exit'))));
      await proxy?.stop();
      await verifyRows(database.url, name, { withMessage }, totalOrderCount);
      await database.drop();
    },
  };
}

/** Runs each contender on its own database. Their rounds are interleaved, and the order rotates each round. */
export async function runLoad(
  serverUrl: string,
  load: Load,
  roundCount: number,
  durationMs: number,
): Promise<Result[]> {
  const runners: Runner[] = [];
  for (const name of load.contenders) runners.push(await startRunner(name, serverUrl, load));
  const { callers, hot, replay } = load;
  for (const runner of runners)
    await runner.runRound({ callers, hot, durationMs: Math.min(2 * durationMs, MAX_WARM_UP_MS) });

  const roundResults = new Map(runners.map((runner) => [runner, [] as RoundResult[]]));
  for (let index = 0; index < roundCount * runners.length; index++) {
    const runner = runners[(index + Math.floor(index / runners.length)) % runners.length]!;
    roundResults.get(runner)!.push(await runner.runRound({ callers, hot, replay, durationMs }));
  }
  for (const runner of runners) await runner.stop();

  return [...roundResults].map(([{ name }, results]) => {
    const rates = results.map(({ orderCount, elapsedMs }) => (orderCount / elapsedMs) * 1000);
    return {
      contender: name,
      ratePerSecond: { median: getMedian(rates), min: Math.min(...rates), max: Math.max(...rates) },
      p99Ms: getPercentile(
        results.flatMap((result) => result.latenciesMs),
        0.99,
      ),
    };
  });
}
