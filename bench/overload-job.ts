// Runs one overload case in a process of its own, and prints its summary and its peak memory.
import { setTimeout as delay } from 'node:timers/promises';
import { createShop } from 'orderonce';
import { createClient } from './client';
import { getProvider } from '../test/support/create-database';
import { formatNumber, getMedian } from './statistics';
import { reportJob } from './report-job';
import { createBasket, createRequestId, type Contender } from './workload';

const [name, url, ...args] = process.argv.slice(2) as [string, string, ...string[]];
const createBenchShop = (settings = {}) =>
  createShop({ prisma: createClient(url), provider: getProvider(url), ...settings });

interface Sample {
  code: string;
  /** The completion time, relative to the start of the load. */
  atMs: number;
  latencyMs: number;
}

/** Starts `ratePerSecond` calls per second without awaiting them. Each appends to the returned array when it settles. */
async function runOpenLoop(
  call: () => Promise<unknown>,
  ratePerSecond: number,
  seconds: number,
): Promise<Sample[]> {
  const samples: Sample[] = [];
  const startedAt = performance.now();
  for (
    let sentCount = 0, now = startedAt;
    now - startedAt < seconds * 1000;
    await delay(5), now = performance.now()
  ) {
    for (; sentCount < ((now - startedAt) / 1000) * ratePerSecond; sentCount++) {
      const sentAt = now;
      const recordSample = (code: string): number =>
        samples.push({ code, atMs: performance.now() - startedAt, latencyMs: performance.now() - sentAt });
      call().then(
        () => recordSample('ok'),
        (error) => recordSample(error.code),
      );
    }
  }
  return samples;
}

const getSuccessRate = (samples: Sample[], startSeconds: number, endSeconds: number): number =>
  samples.filter(({ code, atMs }) => code === 'ok' && atMs >= startSeconds * 1000 && atMs < endSeconds * 1000)
    .length /
  (endSeconds - startSeconds);

async function runClosedLoop(count: number, callers: number, call: () => Promise<unknown>): Promise<string> {
  const codes: Record<string, number> = {};
  const startedAt = performance.now();
  let remainingCount = count;
  async function runCaller(): Promise<void> {
    while (remainingCount-- > 0) {
      const code = await call().then(
        () => 'ok',
        (error) => error.code,
      );
      codes[code] = (codes[code] ?? 0) + 1;
    }
  }
  await Promise.all(Array.from({ length: callers }, runCaller));
  const seconds = (performance.now() - startedAt) / 1000;
  return `${JSON.stringify(codes)} in ${formatNumber(seconds)} s: ${formatNumber((codes.ok ?? 0) / seconds)} per second`;
}

const JOBS: Record<string, () => Promise<unknown>> = {
  async offered([contender, ratePerSecond] = args) {
    const { execute }: Contender = require(`./contenders/${contender}`).start(url);
    await execute(createBasket(), createRequestId());
    return getSuccessRate(
      await runOpenLoop(() => execute(createBasket(), createRequestId()), Number(ratePerSecond), 12),
      8,
      12,
    );
  },

  async runs([callers] = args) {
    const { once } = createBenchShop();
    return runClosedLoop(20_000, Number(callers), () =>
      once.run({ operation: 'nothing', input: null }, () => null),
    );
  },

  async trigger([groupCommit] = args) {
    const shop = createBenchShop({ groupCommit: groupCommit === 'true' });
    return runClosedLoop(1000, 1000, () => shop.placeOrder(createBasket({ size: 1 })));
  },

  async highLatency() {
    const shop = createBenchShop();
    const placeOrder = () => shop.placeOrder(createBasket({ hot: true, size: 1 }));
    const measureBaselineLatency = async (): Promise<string> => {
      const samples = await runOpenLoop(placeOrder, 20, 4);
      await delay(3000);
      return `${formatNumber(getMedian(samples.map(({ latencyMs }) => latencyMs)))} ms`;
    };
    await placeOrder();
    const before = await measureBaselineLatency();
    const samples = await runOpenLoop(placeOrder, 2500, 60);
    const recoverySamples = await runOpenLoop(placeOrder, 20, 2);
    const after = await measureBaselineLatency();
    const rates = [5, 15, 25, 35, 45].map((startSeconds) =>
      formatNumber(getSuccessRate(samples, startSeconds, startSeconds + 15)),
    );
    const codes = [...new Set([...samples, ...recoverySamples].map(({ code }) => code))];
    const shedLatenciesMs = samples
      .filter(({ code }) => code === 'overloaded')
      .map(({ latencyMs }) => latencyMs);
    return (
      `successes per second in 15 s windows: ${rates.join(', ')}; result codes: ${codes.join(', ')}, overloaded after a median ` +
      `${formatNumber(getMedian(shedLatenciesMs))} ms; latency at 20 per second: ${before} before, ${after} from 2 s after`
    );
  },
};

reportJob(JOBS[name]!);
