import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { lockDirectory } from '../../src/testing/lock-directory';

let directory;
beforeEach(() => void (directory = mkdtempSync(join(tmpdir(), 'orderonce-lock-'))));
afterEach(() => rmSync(directory, { recursive: true }));

test('a directory has one holder at a time, and a rejected attempt leaves no file', () => {
  const unlock = lockDirectory(directory);
  expect(() => lockDirectory(directory)).toThrow('Another test database is using');
  unlock();
  expect(readdirSync(directory)).toEqual([]);
});

test('a directory is locked while its holder process runs, and is unlocked as soon as it is killed', async () => {
  const script = `require('./src/testing/lock-directory.ts').lockDirectory(process.argv[1]);
    console.log('locked');
    process.stdin.resume();`;
  const holder = spawn(process.execPath, ['--require', 'tsx/cjs', '-e', script, directory]);
  try {
    await once(holder.stdout, 'data');
    expect(() => lockDirectory(directory)).toThrow(`process ${holder.pid}`);
  } finally {
    holder.kill('SIGKILL');
  }
  await once(holder, 'exit');
  lockDirectory(directory)();
  expect(readdirSync(directory)).toEqual([]);
});

test('a stale lock from an earlier process with the same pid is reclaimed', () => {
  lockDirectory(directory);
  const timeBeforeProcessStart = Date.now() / 1000 - process.uptime() - 1;
  utimesSync(join(directory, readdirSync(directory)[0]!), timeBeforeProcessStart, timeBeforeProcessStart);
  lockDirectory(directory)();
  expect(readdirSync(directory)).toEqual([]);
});
