import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** In a job's process: runs it, prints its summary and the process's peak memory, and exits. */
export function reportJob(job: () => Promise<unknown>): void {
  // Sampled, because a child process inherits its parent's maxRSS.
  let peakBytes = 0;
  setInterval(() => (peakBytes = Math.max(peakBytes, process.memoryUsage.rss())), 20);
  void job().then((summary) => {
    console.log(JSON.stringify({ summary, peakMb: peakBytes / 2 ** 20 }));
    process.exit();
  });
}

/** Runs a script that calls `reportJob`. */
export async function runJob<Summary = string>(
  script: string,
  ...args: string[]
): Promise<{ summary: Summary; peakMb: number }> {
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--require',
    'tsx/cjs',
    require.resolve(script),
    ...args,
  ]);
  return JSON.parse(stdout);
}
