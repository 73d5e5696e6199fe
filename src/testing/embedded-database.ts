import { once } from 'node:events';
import { extname, join, resolve } from 'node:path';
import { Worker } from 'node:worker_threads';
import { lockDirectory } from './lock-directory';
import type { Overlap } from './overlap-detector';
import { resolvePackage } from './resolve-package';

export interface EmbeddedDatabaseOptions {
  migrations: string | false;
  dataDir: string | undefined;
  port: number;
  allowOverlap: boolean;
}

const OVERLAP_MESSAGE =
  'Two transactions overlapped on the embedded database, which ran them one after the other, so a race between ' +
  'them cannot fail a test. Pass serverUrl to startTestDatabase, or allowOverlap: true if no race is being tested.';

/** Runs PGlite in a worker thread: it cannot load in Jest's sandbox, and a thread cannot outlive this process. */
export async function startEmbeddedDatabase(
  options: EmbeddedDatabaseOptions,
): Promise<{ url: string; stop(): Promise<void> }> {
  resolvePackage('PGlite', '@electric-sql/pglite', '0.6');
  const dataDir = options.dataDir && resolve(options.dataDir);
  const unlock = dataDir ? lockDirectory(dataDir) : undefined;
  const extension = extname(__filename);
  const worker = new Worker(join(__dirname, `pglite-worker${extension}`), {
    workerData: { ...options, dataDir } satisfies EmbeddedDatabaseOptions,
    execArgv: extension === '.ts' ? ['--require', require.resolve('tsx/cjs')] : [],
  });
  const exited = new Promise((onExit) => worker.once('exit', onExit)).then(unlock);
  const [port] = await once(worker, 'message').catch(async (error: unknown) => {
    await exited; // Releases dataDir, so that the caller can start again immediately.
    throw error;
  });

  const overlaps = new Set<Overlap>();
  worker.on('message', (overlap: Overlap) => {
    if (options.allowOverlap) return;
    if (overlaps.size === 0) process.emitWarning(OVERLAP_MESSAGE, 'OrderOnceWarning');
    overlaps.add(overlap);
  });
  return {
    url: `postgresql://postgres@127.0.0.1:${port}/postgres`,
    async stop() {
      worker.postMessage('stop', []);
      await exited;
      // Failing the second transaction would go unnoticed: a race test expects one of its two calls to fail.
      if (overlaps.has('application')) throw new Error(OVERLAP_MESSAGE);
    },
  };
}
