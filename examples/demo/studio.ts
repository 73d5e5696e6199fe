import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { startTestDatabase, type TestDatabase } from '../../src/testing';
import { DATA_DIR } from './database';

async function openDemoData(): Promise<TestDatabase> {
  if (!existsSync(DATA_DIR))
    throw new Error('There is no data yet. Run `npm start` first, or set DATABASE_URL.');
  console.log('Opening the data that `npm start` wrote. Press Ctrl-C to stop.');
  return startTestDatabase({ dataDir: DATA_DIR, allowOverlap: true });
}

async function main(): Promise<void> {
  if (existsSync('.env')) process.loadEnvFile();
  const database = process.env.DATABASE_URL ? undefined : await openDemoData();
  const cli = require.resolve('prisma/build/index.js');
  const env = { ...process.env, ...(database && { DATABASE_URL: database.url }) };
  const studio = spawn(process.execPath, [cli, 'studio', ...process.argv.slice(2)], {
    env,
    stdio: 'inherit',
  });
  // Studio exits first, so that the database can close its files.
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => studio.kill(signal));
  const [code] = await once(studio, 'exit');
  await database?.stop();
  process.exitCode = code ?? 0;
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
