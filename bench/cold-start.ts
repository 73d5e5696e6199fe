// Times a new process from its import of orderonce to its first order, and the first query of plain Prisma.
import { execFileSync } from 'node:child_process';
import { startServer } from '../scripts/server';
import { formatNumber, getMedian, printTable } from './statistics';
import { runJob } from './report-job';
import { createSeededDatabase } from './workload';

const ROUND_COUNT = 7;
// With no TypeScript loader, which would slow every `require`.
const IMPORT_SCRIPT = "const started = performance.now(); require('orderonce'); performance.now() - started";

async function main(): Promise<void> {
  const server = await startServer('postgresql');
  const { url } = await createSeededDatabase(server.url);
  const times: Record<string, number[]> = { import: [], order: [], query: [] };
  for (let round = 0; round < ROUND_COUNT; round++) {
    times.import!.push(Number(execFileSync(process.execPath, ['--print', IMPORT_SCRIPT], { env: {} })));
    for (const name of ['order', 'query'])
      times[name]!.push((await runJob<number>('./cold-start-job.ts', name, url)).summary);
  }
  const labels = {
    import: 'Importing orderonce',
    order: 'createShop and its first order',
    query: "Plain Prisma's first query",
  };
  const rows = Object.entries(labels).map(([name, label]) => [label, formatNumber(getMedian(times[name]!))]);
  printTable('A new process', ['Step', 'Median ms'], rows);
  await server.stop();
}

void main();
