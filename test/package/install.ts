// For the *.check.ts files, which `npm run test:package` runs. They install from the registry.
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { version } from '../../package.json';
import { expectOnlyLockedVersions, extendLock, getLockedVersion } from './lock';

export const root = join(__dirname, '../..');
export const tempDirectory = fs.mkdtempSync(join(tmpdir(), 'orderonce-package-'));
afterAll(() => fs.rmSync(tempDirectory, { recursive: true }));
jest.setTimeout(900_000);

// Omits the variables that `npm run` and jest add, through which the application would resolve this checkout's
// binaries.
export const environment = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_(?!config)|JEST|NODE_ENV)/.test(name)),
  ),
  npm_config_local_prefix: undefined,
  PATH: process.env
    .PATH!.split(':')
    .filter((directory) => !directory.includes('node_modules'))
    .join(':'),
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_prefer_offline: 'true',
  CHECKPOINT_DISABLE: '1',
  DO_NOT_TRACK: '1',
  NEXT_TELEMETRY_DISABLED: '1',
};

export async function runCommand(cwd: string, [program, ...args]: string[], extraEnv = {}): Promise<string> {
  const result = promisify(execFile)(program!, args, { cwd, env: { ...environment, ...extraEnv } });
  return (await result.catch((error) => Promise.reject(new Error(error.message + error.stdout)))).stdout;
}

export const tarball = join(tempDirectory, `orderonce-${version}.tgz`);
beforeAll(() => runCommand(root, ['npm', 'pack', '--pack-destination', tempDirectory]));

/**
 * Creates an application with the packages `names`, then adds orderonce from `source`. Versions come from this
 * repository's lock file. `base` is a directory whose package.json and lock file add packages or override versions.
 */
export async function installApp(app: string, source: string, names: string[], base?: string): Promise<void> {
  const manifestPath = join(app, 'package.json');
  if (base)
    fs.cpSync(base, app, {
      recursive: true,
      filter: (path) => !/^(node_modules|generated)$|\.(m?ts|js|prisma)$|^tsconfig/.test(basename(path)),
    });
  const manifest = base ? JSON.parse(fs.readFileSync(manifestPath, 'utf8')) : { private: true };
  const locked = extendLock(app, names);
  manifest.dependencies = {
    ...Object.fromEntries(names.map((name) => [name, getLockedVersion(name, app)])),
    ...manifest.dependencies,
  };
  fs.writeFileSync(manifestPath, JSON.stringify(manifest));
  await runCommand(app, ['npm', 'install', source]);
  expectOnlyLockedVersions(app, locked);
}
