import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const LOCK_FILE = /^orderonce-(\d+)-[\w-]+\.lock$/;

/**
 * Locks `directory` for one database, since two would corrupt it, and returns the unlock function.
 * Each process writes its own file before it looks for others, so of two at least one sees the other.
 * With one shared file, two could both take over from a holder that was killed.
 */
export function lockDirectory(directory: string): () => void {
  const ownFileName = `orderonce-${process.pid}-${randomUUID()}.lock`;
  const unlock = (): void => rmSync(join(directory, ownFileName), { force: true });
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, ownFileName), '');

  for (const name of readdirSync(directory)) {
    const pid = Number(LOCK_FILE.exec(name)?.[1]);
    if (!pid || name === ownFileName) continue;
    const file = join(directory, name);
    if (isLockHeld(file, pid)) {
      unlock();
      throw new Error(
        `Another test database is using ${directory}. Stop it, or choose another dataDir. ` +
          `If process ${pid} is not that database, delete ${file}.`,
      );
    }
    rmSync(file, { force: true });
  }
  return unlock;
}

function isLockHeld(file: string, pid: number): boolean {
  if (pid === process.pid) {
    // A restarted container gives its process the id that the killed one had.
    const writtenAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return writtenAt >= Date.now() - process.uptime() * 1000;
  }
  try {
    return process.kill(pid, 0); // Signal 0 sends nothing: it checks whether the process exists.
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
