// Runs one long job, and prints its summary and this process's peak memory.
import { createShop } from 'orderonce';
import { createClient } from './client';
import { openSession, getProvider } from '../test/support/create-database';
import { formatNumber, getPercentile } from './statistics';
import { reportJob } from './report-job';
import { createBasket, formatSku } from './workload';

const [name, url] = process.argv.slice(2) as [string, string];
const prisma = createClient(url);
const shop = createShop({ prisma, provider: getProvider(url) });

async function timeJob(job: () => Promise<string>): Promise<string> {
  const startedAt = performance.now();
  return `${await job()} in ${formatNumber((performance.now() - startedAt) / 1000)} s`;
}

const JOBS: Record<string, () => Promise<string>> = {
  burst: () =>
    timeJob(async () => {
      const outcomes = await Promise.all(
        Array.from({ length: 50_000 }, () => shop.placeOrder(createBasket()).catch(() => {})),
      );
      return `${outcomes.filter((outcome) => outcome?.ok).length} of 50,000 concurrent orders placed`;
    }),

  audit: () =>
    timeJob(async () => {
      const { problems } = await shop.audit();
      return `${problems.length} problems`;
    }),

  prune: () =>
    timeJob(async () => `${(await shop.once.prune({ before: new Date() })).records} records deleted`),

  // Every second order needs an unlocked product and then a locked one; the others need only the unlocked one.
  async locked() {
    const [unlocked, locked] = [0, 1].map((index) => ({ sku: formatSku(index), quantity: 1 }));
    const { customer } = createBasket();
    await shop.placeOrder({ customer, lines: [unlocked!] });
    const lockSession = await openSession(url);
    await lockSession.query(`BEGIN; SELECT FROM "StockLevel" WHERE sku = '${locked!.sku}' FOR UPDATE`);
    const [blockedOrders, latenciesMs] = [[] as Promise<unknown>[], [] as number[]];
    for (const startedAt = performance.now(); performance.now() - startedAt < 6000;) {
      blockedOrders.push(shop.placeOrder({ customer, lines: [unlocked!, locked!] }));
      const sentAt = performance.now();
      await shop.placeOrder({ customer, lines: [unlocked!] });
      latenciesMs.push(performance.now() - sentAt);
    }
    await lockSession.close();
    await Promise.all(blockedOrders);
    const [medianMs, maxMs] = [0.5, 1].map((fraction) => formatNumber(getPercentile(latenciesMs, fraction)));
    return `while ${blockedOrders.length} orders waited on a row locked for 6 s, the others took a median of ${medianMs} ms and at most ${maxMs} ms`;
  },
};

reportJob(JOBS[name]!);
