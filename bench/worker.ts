// Runs one contender in its own process, isolated from the others' async hooks and garbage collection.
import { createBasket, createRequestId, type Basket, type Contender } from './workload';

export interface Round {
  callers: number;
  durationMs: number;
  hot?: boolean;
  /** Sends requests that this process has sent before. */
  replay?: boolean;
}

export interface RoundResult {
  orderCount: number;
  elapsedMs: number;
  latenciesMs: number[];
}

const sentRequests: [Basket, string][] = [];

async function runRound(
  contender: Contender,
  { callers, durationMs, hot, replay }: Round,
): Promise<RoundResult> {
  const latenciesMs: number[] = [];
  const startedAt = performance.now();
  let replayIndex = 0;
  async function runCaller(): Promise<void> {
    for (let now = startedAt; now - startedAt < durationMs;) {
      const request: [Basket, string] = replay
        ? sentRequests[replayIndex++ % sentRequests.length]!
        : [createBasket({ hot }), createRequestId()];
      await contender.execute(...request);
      if (!replay && sentRequests.length < 2000) sentRequests.push(request);
      const sentAt = now;
      now = performance.now();
      latenciesMs.push(now - sentAt);
    }
  }
  await Promise.all(Array.from({ length: callers }, runCaller));
  const orderCount = latenciesMs.length * (contender.ordersPerCall ?? 1);
  return { orderCount, elapsedMs: performance.now() - startedAt, latenciesMs };
}

const [name, url, options = '{}'] = process.argv.slice(2);
const contenderPromise: Promise<Contender> = Promise.resolve(
  require(`./contenders/${name}`).start(url, JSON.parse(options)),
);
process.on('message', async (round: Round) => process.send!(await runRound(await contenderPromise, round)));
process.on('disconnect', () => process.exit());
