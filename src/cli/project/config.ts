import { statSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { CliError } from '../command';
import { formatPath, readText } from './paths';
import type { PrismaCli } from './prisma-cli';

export interface PrismaConfig {
  file: string | undefined;
  schema?: string;
  migrations?: { path?: string };
  datasource?: { url?: string; directUrl?: string };
  /** The variables that it reads with `env()` and that are not set. */
  unsetVariables: string[];
}

interface LoadResult {
  resolvedPath: string | null;
  config?: Omit<PrismaConfig, 'file' | 'unsetVariables'>;
  error?: { _tag: string; error?: Error };
}

const PLACEHOLDER = 'unset';

/** Loads each directory's .env as Prisma 6 does: a variable that is set is kept, and `${NAME}` is expanded. */
export function loadEnvFiles(directories: string[]): void {
  for (const file of directories.map((directory) => join(directory, '.env'))) {
    if (statSync(file, { throwIfNoEntry: false })?.isDirectory() ?? true) continue;
    // After `NAME=` and a trailing space, parseEnv would take the next line as the value.
    const values = parseEnv(readText(file).replace(/[ \t]+$/gm, ''));
    const expandVariables = (value: string, ancestors: string[]): string =>
      value.replace(/(\\?)\$\{(\w+)\}/g, (reference, escape: string, name: string) => {
        if (escape) return reference.slice(1);
        if (ancestors.includes(name)) return '';
        return process.env[name] ?? expandVariables(values[name] ?? '', [...ancestors, name]);
      });
    for (const [name, value] of Object.entries(values)) process.env[name] ??= expandVariables(value!, [name]);
  }
}

/** `env()` throws for an unset variable. `init` needs no URL, so loading is retried with a placeholder. */
export async function loadPrismaConfig(
  prisma: PrismaCli,
  configFile?: string,
  unsetVariables: string[] = [],
): Promise<PrismaConfig> {
  const { loadConfigFromFile, findPrismaConfigFile } = prisma.require('@prisma/config');
  for (const name of unsetVariables) process.env[name] = PLACEHOLDER;
  const { config, resolvedPath, error }: LoadResult = await loadConfigFromFile({ configFile });
  for (const name of unsetVariables) delete process.env[name];
  if (config) {
    const urls = Object.entries(config.datasource ?? {}).filter(([, url]) => url !== PLACEHOLDER);
    return {
      ...config,
      datasource: Object.fromEntries(urls),
      file: resolvedPath ?? undefined,
      unsetVariables,
    };
  }
  const { _tag, error: cause } = error!;
  const variable = cause?.name === 'PrismaConfigEnvError' && /variable: (\w+)/.exec(cause.message)?.[1];
  if (variable && !unsetVariables.includes(variable)) {
    return loadPrismaConfig(prisma, configFile, [...unsetVariables, variable]);
  }
  const reason = _tag === 'ConfigFileNotFound' ? 'the file does not exist.' : (cause?.message ?? _tag);
  const file = configFile ?? findPrismaConfigFile?.();
  throw new CliError('setup', `Cannot load ${file ? formatPath(file) : 'the Prisma config'}: ${reason}`);
}
