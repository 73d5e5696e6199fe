import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { readUrl } from '../../dialects/url';
import { PROVIDERS, type Provider } from '../../store/driver';
import { getItemValues, parseSchema, type Block } from '../../prisma/schema-parser';
import { CliError } from '../command';
import { loadPrisma8Project } from '../prisma8/project';
import { loadEnvFiles, loadPrismaConfig, type PrismaConfig } from './config';
import {
  findDefaultSchema,
  findManifestSchema,
  findPackageRoot,
  findProjectRoot,
  findScriptSchema,
  type ProjectOptions,
} from './discovery';
import { formatPath, INITIAL_DIRECTORY, readText } from './paths';
import { findPrismaCli, resolveModule, type PrismaCli } from './prisma-cli';

export interface Declaration extends Block {
  file: string;
}

/** The user's project, as Prisma's own commands resolve it. */
export interface Project {
  prisma: PrismaCli;
  /** The directory in which Prisma is run. */
  root: string;
  configFile: string | undefined;
  /** The options that Prisma needs to find this project from `root`. */
  flags: ProjectOptions;
  /** The schema's file or directory. */
  schemaPath: string;
  schemaFiles: string[];
  /** Only on Prisma 8: the emitted contract.json, and whether `init` can edit its source. */
  contract?: { file: string; isEditable: boolean };
  migrationsPath: string;
  provider: Provider;
  url: string | undefined;
  /** If `url` is undefined, the environment variables that should have provided it. */
  unsetVariables: string[];
  /** The database schema of orderonce's tables. */
  namespace: string;
  datasource: Declaration;
  /** The schema's models, views, enums and types. */
  declarations: Declaration[];
  /** Resolves a module of one of the project's packages. */
  resolveModule(specifier: string, installArguments: string): string;
}

export async function loadProject(options: ProjectOptions): Promise<Project> {
  const flags = {
    config: options.config && resolve(options.config),
    schema: options.schema && resolve(options.schema),
  };
  const root = findProjectRoot(flags);
  // A config reads .env from the working directory.
  process.chdir(root);
  const schemaHint = flags.schema ?? findManifestSchema(root) ?? findScriptSchema(root);
  const directories = [flags.config && dirname(flags.config), root, schemaHint].filter(Boolean) as string[];
  const prisma = findPrismaCli(directories);

  // A workspace often keeps one .env at its root, which its scripts pass to each package.
  const hasEnvFile = ['.env', 'prisma/.env'].some((path) => existsSync(join(root, path)));
  if (root !== INITIAL_DIRECTORY && !hasEnvFile) loadEnvFiles([INITIAL_DIRECTORY]);
  if (prisma.major === 8) return loadPrisma8Project(prisma, root, flags);
  const config = await loadPrismaConfig(prisma, flags.config);
  const implicitSchema = findImplicitSchema(prisma, config, root);
  const schemaPath = flags.schema ?? implicitSchema ?? schemaHint;
  if (!schemaPath || !existsSync(schemaPath)) {
    const message = schemaPath
      ? `The schema ${formatPath(schemaPath)} does not exist.`
      : 'Found no Prisma schema. Run this where you run prisma, pass --schema or --config, or start with: npx prisma init';
    throw new CliError('setup', message);
  }
  const isDirectory = statSync(schemaPath).isDirectory();
  const schemaFiles = isDirectory ? listSchemaFiles(schemaPath) : [schemaPath];
  const blocks = schemaFiles.flatMap((file) =>
    parseSchema(readText(file)).map((block) => ({ ...block, file })),
  );
  const datasource = blocks.find(({ kind }) => kind === 'datasource');
  if (!datasource) {
    const message = `Found no datasource in ${formatPath(schemaPath)}. Check it with: npx ${prisma.command} validate`;
    throw new CliError('setup', message);
  }
  if (prisma.major === 6 && !config.file) {
    loadEnvFiles([findPackageRoot(root), dirname(schemaPath), join(root, 'prisma'), root]);
  }

  const provider = readProvider(datasource);
  const url = findDatabaseUrl(config, datasource);
  const migrationsParent = isDirectory && prisma.major === 7 ? schemaPath : dirname(datasource.file);
  return {
    prisma,
    root,
    configFile: config.file,
    flags: { config: flags.config, schema: schemaPath === implicitSchema ? undefined : schemaPath },
    schemaPath,
    schemaFiles,
    migrationsPath: config.migrations?.path ?? join(migrationsParent, 'migrations'),
    provider,
    url,
    unsetVariables: url
      ? []
      : [...new Set([...config.unsetVariables, ...getSettingItems(datasource, 'url')])],
    namespace:
      blocks.find(({ name }) => name === 'IdempotencyRecord')?.schema ?? getUrlNamespace(provider, url),
    datasource,
    declarations: blocks.filter(({ kind }) => kind !== 'datasource' && kind !== 'generator'),
    resolveModule: (...args) => resolveModule([...directories, dirname(datasource.file)], ...args),
  };
}

/** The elements of `key = ["a", "b"]`, or the variable of `key = env("NAME")`. */
export const getSettingItems = (datasource: Block, key: string): string[] =>
  getItemValues(datasource.settings.get(key));

/** The schema that Prisma uses when it is run without `--schema`. */
function findImplicitSchema(prisma: PrismaCli, config: PrismaConfig, root: string): string | undefined {
  if (config.schema) return config.schema;
  if (prisma.major === 6) return findManifestSchema(root) ?? findDefaultSchema(root);
  return findDefaultSchema(config.file ? dirname(config.file) : root);
}

const listSchemaFiles = (directory: string): string[] =>
  readdirSync(directory, { recursive: true, encoding: 'utf8' })
    .toSorted()
    .map((name) => join(directory, name))
    .filter((file) => file.endsWith('.prisma') && statSync(file).isFile());

/** As in Prisma's own commands, Prisma 6's `directUrl` bypasses a pooler or Accelerate. */
function findDatabaseUrl(config: PrismaConfig, datasource: Block): string | undefined {
  const schemaUrls = ['directUrl', 'url'].map((key) => {
    const setting = datasource.settings.get(key);
    return setting?.kind === 'string' ? setting.value : process.env[getItemValues(setting)[0] ?? ''];
  });
  return [config.datasource?.directUrl, config.datasource?.url, ...schemaUrls].find(Boolean)?.trim();
}

function readProvider(datasource: Declaration): Provider {
  const declared = datasource.settings.get('provider')?.value ?? 'missing';
  const provider = PROVIDERS.find((name) => name === (declared === 'postgres' ? 'postgresql' : declared));
  if (provider) return provider;
  const message = `The provider in ${formatPath(datasource.file)} is ${declared}. orderonce supports ${PROVIDERS.join(', ')}.`;
  throw new CliError('problem', message);
}

function getUrlNamespace(provider: Provider, url = ''): string {
  if (provider === 'sqlserver') {
    // Braces escape a value, so a password may contain `;schema=`.
    const parameters = url.matchAll(/;\s*([^=;]*?)\s*=((?:\{[^}]*\}|[^;])*)/g);
    const schema = parameters.find(([, name]) => name!.toLowerCase() === 'schema')?.[2];
    return schema?.replace(/[{}]/g, '').trim() || 'dbo';
  }
  try {
    return readUrl(url).schema ?? 'public';
  } catch {
    // `init` needs no URL, and a command that connects reports an invalid one.
    return 'public';
  }
}
