import { execFileSync, spawn } from 'node:child_process';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../package.json';
import { TSC_PATH } from './tsc';

const root = join(__dirname, '..');

/** The example's environment: telemetry is disabled. */
export const exampleEnv: NodeJS.ProcessEnv = {
  ...process.env,
  NODE_ENV: 'production',
  NEXT_TELEMETRY_DISABLED: '1',
  CHECKPOINT_DISABLE: '1',
};

/**
 * Builds a copy of examples/next-shop in `directory`, with this package installed in it as it would be
 * published. Its other dependencies are found in the checkout's node_modules, so nothing is downloaded.
 */
export function buildExample(
  directory: string,
  { extraPagesDirectory }: { extraPagesDirectory?: string } = {},
): void {
  const packageDirectory = join(directory, 'node_modules/orderonce');
  const runScript = (script: string, ...args: string[]): void =>
    void execFileSync(process.execPath, [script, ...args], {
      cwd: directory,
      env: exampleEnv,
      stdio: 'inherit',
    });

  rmSync(directory, { recursive: true, force: true });
  cpSync(join(root, 'examples/next-shop'), directory, { recursive: true });
  if (extraPagesDirectory) cpSync(extraPagesDirectory, join(directory, 'app'), { recursive: true });
  for (const name of ['package.json', 'prisma'])
    cpSync(join(root, name), join(packageDirectory, name), { recursive: true });
  runScript(TSC_PATH, '-p', root, '--noCheck', '--outDir', join(packageDirectory, 'dist'));

  // Its output is hidden, since the next steps that it prints are run here.
  execFileSync(process.execPath, [join(packageDirectory, manifest.bin.orderonce), 'init'], {
    cwd: directory,
  });
  runScript(join(root, 'node_modules/prisma/build/index.js'), 'generate');
  runScript(require.resolve('next/dist/bin/next'), 'build');
}

if (require.main === module) {
  const directory = join(root, '.data/example');
  buildExample(directory);
  const server = spawn(process.execPath, ['demo-server.mjs'], {
    cwd: directory,
    env: exampleEnv,
    stdio: 'inherit',
  });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => server.kill(signal));
  server.on('exit', (code) => process.exit(code ?? 0));
}
