import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { CliError } from '../command';

/** The project's own Prisma CLI. */
export interface PrismaCli {
  major: 6 | 7 | 8;
  /** The name of its executable. */
  command: 'prisma' | 'prisma7';
  /** Loads one of the CLI's dependencies. */
  require: NodeJS.Require;
  /** Returns Prisma's error output if it failed, and otherwise `undefined`. */
  run(args: string[], options: { cwd: string; env?: NodeJS.ProcessEnv; input?: string }): string | undefined;
}

function tryResolveModule(directories: string[], specifier: string): string | undefined {
  try {
    return require.resolve(specifier, { paths: directories });
  } catch {
    return undefined;
  }
}

/** Resolves `specifier` from the first of `directories` that has it installed. */
export function resolveModule(directories: string[], specifier: string, installArguments: string): string {
  const path = tryResolveModule(directories, specifier);
  if (!path) throw new CliError('setup', `Cannot resolve ${specifier}. Run: npm install ${installArguments}`);
  return path;
}

export function findPrismaCli(directories: string[]): PrismaCli {
  // In a project that also has Prisma 8, this package wraps Prisma 7.
  const wrapper = tryResolveModule(directories, '@prisma/prisma7/package.json');
  const searched = wrapper ? [dirname(wrapper)] : directories;
  const manifest = resolveModule(searched, 'prisma/package.json', '--save-dev prisma');
  const { version } = require(manifest);
  const [major, minor] = version.split('.').map(Number);
  if (major !== 7 && major !== 8 && !(major === 6 && minor >= 19)) {
    const install = major > 8 ? '--save-dev prisma@8' : 'prisma@6 @prisma/client@6';
    const message = `orderonce requires Prisma 6.19, 7 or 8, and this project has ${version}. Run: npm install ${install}`;
    throw new CliError('setup', message);
  }
  return {
    major,
    command: wrapper ? 'prisma7' : 'prisma',
    require: createRequire(manifest),
    run(args, { cwd, env, input }) {
      const { status, stderr, error } = spawnSync(
        process.execPath,
        [join(dirname(manifest), 'build/index.js'), ...args],
        { cwd, input, env: { ...process.env, ...env, CHECKPOINT_DISABLE: '1' }, encoding: 'utf8' },
      );
      return status === 0 ? undefined : stripVTControlCharacters(stderr || String(error)).trim();
    },
  };
}
