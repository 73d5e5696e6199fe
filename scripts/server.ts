import { execFile, execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { runSql } from '../test/support/create-database';

export const ENGINES = ['postgresql', 'mariadb', 'mysql'] as const;
export type Engine = (typeof ENGINES)[number];

export interface ServerOptions {
  port?: number;
  /** Extra arguments for the server, such as `['-c', 'wal_level=replica']`. */
  args?: string[];
  /** Populates the data directory instead of the default initialization, for instance from a base backup. */
  initialize?(
    dataDir: string,
    runProgram: (program: string, args: string[]) => Promise<unknown>,
  ): Promise<unknown>;
}

export interface Server {
  /** An administrator's URL. */
  readonly url: string;
  readonly port: number;
  readonly dataDir: string;
  readonly pid: number;
  /** Kills every process of the server with SIGKILL. */
  crash(): Promise<void>;
  /** Starts it again on the same port and data, crashing it first if it runs. `args` replaces the option. */
  restart(args?: string[]): Promise<void>;
  /** Stops it and deletes its data. */
  stop(): Promise<void>;
}

type Command = [program: string, ...args: string[]];

const isRoot = process.getuid?.() === 0;

/** Starts a temporary server on loopback, with commits as durable as in production. */
export async function startServer(engine: Engine, options: ServerOptions = {}): Promise<Server> {
  const port = options.port ?? (await findFreePort());
  const serverDirectory = fs.mkdtempSync(join(tmpdir(), `orderonce-${engine}-`));
  const dataDir = join(serverDirectory, 'data');
  const logPath = join(serverDirectory, 'server.log');
  // PostgreSQL refuses to run as root, and Galera's state transfer cannot write to root's directories.
  const account = isRoot && engine !== 'mysql' ? getUnprivilegedAccount() : undefined;
  if (account) fs.chownSync(serverDirectory, account.uid, account.gid);
  const runProgram = (program: string, args: string[]): Promise<unknown> =>
    promisify(execFile)(findProgram(engine, program), args, { ...account, cwd: serverDirectory });
  const { url, initialize, serve } = getServerCommands(engine, serverDirectory, dataDir, port);
  let child: ChildProcess | undefined;

  const isRunning = (): boolean => child?.pid !== undefined && child.exitCode === null && !child.signalCode;

  function kill(): void {
    if (!child || !isRunning()) return;
    child.kill('SIGSTOP'); // So that it forks no more while its children are listed.
    for (const line of execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' }).split('\n')) {
      const [pid, parentPid] = line.trim().split(/\s+/).map(Number);
      try {
        if (pid && parentPid === child.pid) process.kill(pid, 'SIGKILL');
      } catch {
        // It has already exited.
      }
    }
    child.kill('SIGKILL');
  }

  async function crash(): Promise<void> {
    if (!child || !isRunning()) return;
    kill();
    await once(child, 'exit');
  }

  async function restart(args = options.args ?? []): Promise<void> {
    await crash();
    const [program, ...defaultArgs] = serve;
    const deadline = performance.now() + 120_000;
    // The children of a crashed PostgreSQL can hold its shared memory briefly, which fails a start.
    const isSharedMemoryInUse = (): boolean =>
      fs.readFileSync(logPath, 'utf8').slice(-500).includes('is still in use');
    const canRetry = (startCount: number): boolean => startCount < 5 || isRunning() || isSharedMemoryInUse();
    for (let startCount = 0; performance.now() < deadline && canRetry(startCount); await delay(100)) {
      if (!isRunning()) {
        startCount++;
        const output = fs.openSync(logPath, 'a');
        child = spawn(findProgram(engine, program), [...defaultArgs, ...args], {
          ...account,
          cwd: serverDirectory,
          stdio: ['ignore', output, output],
        });
        fs.closeSync(output);
      }
      if (await runSql(url, 'SELECT 1').catch(() => false)) return;
    }
    throw new Error(`${engine} did not start:\n${fs.readFileSync(logPath, 'utf8').slice(-3000)}`);
  }

  function destroy(): void {
    kill();
    fs.rmSync(serverDirectory, { recursive: true, force: true, maxRetries: 5 });
  }

  async function stop(): Promise<void> {
    await crash();
    process.off('exit', destroy);
    destroy();
  }

  process.on('exit', destroy);
  try {
    await (options.initialize?.(dataDir, runProgram) ?? runProgram(initialize[0], initialize.slice(1)));
    await restart();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url,
    port,
    dataDir,
    get pid() {
      return child!.pid!;
    },
    crash,
    restart,
    stop,
  };
}

function getServerCommands(
  engine: Engine,
  serverDirectory: string,
  dataDir: string,
  port: number,
): { url: string; initialize: Command; serve: Command } {
  if (engine === 'postgresql') {
    const settings = [
      'listen_addresses=127.0.0.1',
      'max_connections=600',
      'fsync=on',
      'synchronous_commit=on',
    ];
    return {
      url: `postgresql://postgres@127.0.0.1:${port}/postgres`,
      initialize: [
        'initdb',
        '-D',
        dataDir,
        '-U',
        'postgres',
        '-A',
        'trust',
        '-E',
        'UTF8',
        '--locale=C',
        '-N',
      ],
      serve: [
        'postgres',
        '-D',
        dataDir,
        '-p',
        `${port}`,
        '-k',
        serverDirectory,
        ...settings.flatMap((s) => ['-c', s]),
      ],
    };
  }
  const commonArgs = [
    '--no-defaults',
    `--datadir=${dataDir}`,
    ...(isRoot && engine === 'mysql' ? ['--user=root'] : []),
  ];
  const serverArgs = [
    ...commonArgs,
    `--port=${port}`,
    '--bind-address=127.0.0.1',
    `--socket=${join(serverDirectory, 'socket')}`,
    `--pid-file=${join(serverDirectory, 'pid')}`,
    '--max-connections=600',
    '--innodb-flush-log-at-trx-commit=1',
  ];
  const url = `mysql://root@127.0.0.1:${port}/mysql`;
  return engine === 'mariadb'
    ? {
        url,
        initialize: [
          'mariadb-install-db',
          ...commonArgs,
          '--auth-root-authentication-method=normal',
          '--skip-test-db',
        ],
        serve: ['mariadbd', ...serverArgs],
      }
    : {
        url,
        initialize: ['mysqld', ...commonArgs, '--initialize-insecure'],
        serve: ['mysqld', ...serverArgs, '--mysqlx=OFF'],
      };
}

/**
 * Searches .ci/run's install directory, then Debian's directories, then PATH. It selects the major version
 * in TEST_SERVER_VERSION, or else the newest. MariaDB's `mysqld` is not accepted as MySQL.
 */
export function findProgram(engine: Engine, name: string): string {
  const version = process.env.TEST_SERVER_VERSION || '*';
  const findNewestFirst = (pattern: string): string[] =>
    fs.globSync(pattern).sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));
  const directories = [
    ...findNewestFirst(join(process.env.ORDERONCE_TOOLS || '/opt/orderonce', `${engine}-${version}/bin`)),
    ...findNewestFirst(`/usr/lib/postgresql/${version}/bin`),
    ...(process.env.PATH ?? '').split(delimiter),
    '/usr/sbin',
  ];
  const programPath = directories
    .map((directory) => join(directory, name))
    .find(
      (path) => fs.existsSync(path) && !(engine === 'mysql' && fs.realpathSync(path).endsWith('mariadbd')),
    );
  if (!programPath) throw new Error(`${name} (${engine}) was not found. Install it, or put it on PATH.`);
  return programPath;
}

let nextPort = randomInt(20_000, 32_000);

/**
 * A port that stays free until its server starts, and while it is down. It is below the ephemeral
 * range that connections and `listen(0)` use, and no two calls return the same port.
 */
export async function findFreePort(): Promise<number> {
  for (;;) {
    const port = nextPort++;
    const listener = createServer().listen(port, '127.0.0.1');
    try {
      await once(listener, 'listening');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') continue;
      throw error;
    }
    await new Promise((closed) => listener.close(closed));
    return port;
  }
}

function getUnprivilegedAccount(): { uid: number; gid: number } {
  const readId = (flag: string): number => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: readId('-u'), gid: readId('-g') };
}
