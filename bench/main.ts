import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { startServer, type Engine } from '../scripts/server';
import { renderBarChart } from './chart';
import { formatNumber, printTable } from './statistics';
import { runLoad, type Load, type Result } from './run-load';

const ALL_CONTENDERS = ['orderonce', 'bare-pg', 'textbook', 'dbos'];
const PRISMA_CONTENDERS = ['orderonce', 'textbook'];
const ONCE_RUN = ['once-run', 'hand-written-key'];
const WITH_MESSAGE = [...ALL_CONTENDERS, 'no-message'];
const OWN_TABLES = ['own-tables', 'dbos-own-tables'];
const WORKFLOW = ['workflow', 'dbos-workflow'];

const createMysqlLoads = (label: string): Load[] => [
  { name: `${label}, 64 callers, spread`, callers: 64, contenders: PRISMA_CONTENDERS },
  { name: `${label}, 64 callers, hot`, callers: 64, hot: true, contenders: PRISMA_CONTENDERS },
  { name: `${label}, 4 processes, hot`, callers: 64, processes: 4, hot: true, contenders: PRISMA_CONTENDERS },
  { name: `${label}, 1 caller`, callers: 1, contenders: PRISMA_CONTENDERS },
  { name: `${label}, once.run, 1 caller`, callers: 1, contenders: ONCE_RUN },
];

const LOADS: Record<Engine, Load[]> = {
  postgresql: [
    { name: 'PostgreSQL, 64 callers, spread', callers: 64, contenders: [...ALL_CONTENDERS, 'server-only'] },
    { name: 'PostgreSQL, 64 callers, hot', callers: 64, hot: true, contenders: ALL_CONTENDERS },
    { name: 'PostgreSQL, 1 caller', callers: 1, contenders: [...ALL_CONTENDERS, 'lean-textbook'] },
    { name: 'PostgreSQL, with a message, spread', callers: 64, withMessage: true, contenders: WITH_MESSAGE },
    {
      name: 'PostgreSQL, with a message, hot',
      callers: 64,
      withMessage: true,
      hot: true,
      contenders: WITH_MESSAGE,
    },
    { name: 'PostgreSQL, own tables, 1 caller', callers: 1, contenders: OWN_TABLES },
    { name: 'PostgreSQL, own tables, 64 callers, spread', callers: 64, contenders: OWN_TABLES },
    { name: 'PostgreSQL, own tables, 64 callers, hot', callers: 64, hot: true, contenders: OWN_TABLES },
    { name: 'PostgreSQL, replays, 64 callers', callers: 64, replay: true, contenders: ALL_CONTENDERS },
    { name: 'PostgreSQL, replays, 1 caller', callers: 1, replay: true, contenders: PRISMA_CONTENDERS },
    { name: 'PostgreSQL, 2 ms latency, spread', callers: 64, latencyMs: 2, contenders: ALL_CONTENDERS },
    {
      name: 'PostgreSQL, 2 ms latency, hot',
      callers: 64,
      latencyMs: 2,
      hot: true,
      contenders: ALL_CONTENDERS,
    },
    { name: 'PostgreSQL, 4 processes, spread', callers: 64, processes: 4, contenders: ALL_CONTENDERS },
    {
      name: 'PostgreSQL, 4 processes, hot',
      callers: 64,
      processes: 4,
      hot: true,
      contenders: ALL_CONTENDERS,
    },
    { name: 'PostgreSQL, once.run, 1 caller', callers: 1, contenders: ONCE_RUN },
    { name: 'PostgreSQL, once.run, 64 callers', callers: 64, contenders: ONCE_RUN },
    { name: 'PostgreSQL, workflow, 1 caller', callers: 1, contenders: WORKFLOW },
    { name: 'PostgreSQL, workflow, 64 callers', callers: 64, contenders: WORKFLOW },
  ],
  mysql: createMysqlLoads('MySQL'),
  mariadb: createMysqlLoads('MariaDB'),
};

const { values: options } = parseArgs({
  options: {
    /** A regular expression for the names of the loads to run. */
    only: { type: 'string', default: '' },
    without: { type: 'string', multiple: true, default: [] },
    rounds: { type: 'string', default: '5' },
    seconds: { type: 'string', default: '1.5' },
    chart: { type: 'string' },
  },
});

function printResults(name: string, results: Result[]): void {
  const referenceRate = results[0]!.ratePerSecond.median;
  const rows = results.map(({ contender, ratePerSecond: { median, min, max }, p99Ms }) => [
    contender,
    formatNumber(median),
    `${formatNumber(min)} to ${formatNumber(max)}`,
    formatNumber(p99Ms),
    (referenceRate / median).toFixed(2),
  ]);
  printTable(name, ['Contender', 'Calls/s', 'Range', 'p99, ms', 'orderonce / contender'], rows);
}

async function main(): Promise<void> {
  const loadResults: { name: string; results: Result[] }[] = [];
  for (const [engine, engineLoads] of Object.entries(LOADS)) {
    const loads = engineLoads.filter(({ name }) => new RegExp(options.only).test(name));
    if (loads.length === 0) continue;
    const server = await startServer(engine as Engine);
    for (const load of loads) {
      const contenders = load.contenders.filter((name) => !options.without.includes(name));
      const results = await runLoad(
        server.url,
        { ...load, contenders },
        Number(options.rounds),
        Number(options.seconds) * 1000,
      );
      loadResults.push({ name: load.name, results });
      printResults(load.name, results);
    }
    await server.stop();
  }
  if (options.chart) writeFileSync(options.chart, renderBarChart(loadResults.slice(0, 2)));
}

void main();
