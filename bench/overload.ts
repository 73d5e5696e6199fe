// Measures throughput and memory when the offered load exceeds the database's capacity.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { startFaultProxy } from 'orderonce/testing';
import { startServer, type Engine } from '../scripts/server';
import { slowDownOrders } from '../test/scheduling/slow-sql';
import { formatNumber, printTable } from './statistics';
import { renderOverloadChart } from './overload-chart';
import { runJob } from './report-job';
import { createSeededDatabase } from './workload';

const OFFERED_RATES = [100, 1000, 2000, 4000, 8000];
const CONTENDERS = ['orderonce', 'textbook'];

const { values: options } = parseArgs({
  options: {
    engine: { type: 'string', default: 'postgresql' },
    /** A regular expression for the names of the cases to run. */
    only: { type: 'string', default: '' },
    chart: { type: 'string' },
  },
});
const isSelected = (name: string): boolean => new RegExp(options.only).test(name);

async function measureThroughputCurve(url: string): Promise<void> {
  const series = CONTENDERS.map((contender) => ({ contender, completed: [] as number[] }));
  for (const ratePerSecond of OFFERED_RATES) {
    for (const { contender, completed } of series) {
      completed.push(
        (await runJob<number>('./overload-job.ts', 'offered', url, contender, String(ratePerSecond))).summary,
      );
    }
  }
  const rows = series.map(({ contender, completed }) => [contender, ...completed.map(formatNumber)]);
  printTable(
    'Orders completed per second, by orders offered',
    ['Offered', ...OFFERED_RATES.map(formatNumber)],
    rows,
  );
  if (options.chart) writeFileSync(options.chart, renderOverloadChart(OFFERED_RATES, series));
}

async function main(): Promise<void> {
  const server = await startServer(options.engine as Engine);
  const { url } = await createSeededDatabase(server.url);
  const rows: string[][] = [];
  async function measureCase(name: string, script: string, ...args: string[]): Promise<void> {
    if (!isSelected(name)) return;
    const { summary, peakMb } = await runJob(script, ...args);
    rows.push([name, summary, formatNumber(peakMb)]);
  }

  await measureCase('20,000 once.run, 10 callers', './overload-job.ts', 'runs', url, '10');
  await measureCase('20,000 once.run, all concurrent', './overload-job.ts', 'runs', url, '20000');
  const proxy = await startFaultProxy(url, { latencyMs: 200, record: false });
  await measureCase(
    '2,500 orders per second for one product, 200 ms latency',
    './overload-job.ts',
    'highLatency',
    proxy.url,
  );
  await proxy.stop();
  if (isSelected('offered')) await measureThroughputCurve(url);
  await slowDownOrders(url, 50);
  await measureCase('1,000 orders with a trigger of 50 ms', './overload-job.ts', 'trigger', url, 'true');
  await measureCase('the same trigger, without group commit', './overload-job.ts', 'trigger', url, 'false');
  printTable('Overload', ['Case', 'Result', 'Peak MB'], rows);
  await server.stop();
}

void main();
