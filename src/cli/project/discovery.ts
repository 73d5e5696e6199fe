import { existsSync, readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { CliError } from '../command';
import { formatPath, INITIAL_DIRECTORY, readText } from './paths';

/** The values of `--config` and `--schema`. */
export interface ProjectOptions {
  config?: string;
  schema?: string;
}

interface PackageManifest {
  dependencies?: Record<string, string>;
  prisma?: { schema?: string };
  scripts?: Record<string, string>;
  workspaces?: unknown;
}

// As deep as packages/@scope/group/db.
const MAX_WORKSPACE_DEPTH = 4;

const listDirectory = (directory: string): string[] => (existsSync(directory) ? readdirSync(directory) : []);

const isPackage = (directory: string): boolean => existsSync(join(directory, 'package.json'));

const hasConfig = (directory: string): boolean =>
  listDirectory(directory).some((name) => /^prisma7?\.config(\.[cm]?[jt]s)?$/.test(name)) ||
  listDirectory(join(directory, '.config')).some((name) => /^prisma7?(\.|$)/.test(name));

export function readManifest(directory: string): PackageManifest {
  const file = join(directory, 'package.json');
  try {
    return isPackage(directory) ? JSON.parse(readText(file)) : {};
  } catch (error) {
    throw new CliError('setup', `Cannot read ${formatPath(file)}: ${(error as Error).message}`);
  }
}

/** The nearest ancestor of `path` that has a package.json, or else `path`. */
export function findPackageRoot(path: string, ancestor: string = path): string {
  if (isPackage(ancestor)) return ancestor;
  return dirname(ancestor) === ancestor ? path : findPackageRoot(path, dirname(ancestor));
}

/** `prisma.schema` in package.json, which only Prisma 6 reads. */
export function findManifestSchema(directory: string): string | undefined {
  const root = findPackageRoot(directory);
  const schema = readManifest(root).prisma?.schema;
  return schema && resolve(root, schema);
}

export const findDefaultSchema = (directory: string): string | undefined =>
  ['schema.prisma', 'prisma/schema.prisma'].map((path) => join(directory, path)).find(existsSync);

/** The `--schema` that the package's scripts pass to Prisma, if they all pass the same one. */
export function findScriptSchema(directory: string): string | undefined {
  const scripts = Object.values(readManifest(directory).scripts ?? {}).join('\n');
  const flags = scripts.matchAll(/\bprisma7? [^&|;\n]*--schema[= ](?:"(.*?)"|'(.*?)'|([^\s&|;]+))/g);
  const paths = new Set(Array.from(flags, (match) => resolve(directory, match[1] ?? match[2] ?? match[3]!)));
  return paths.size === 1 ? [...paths].find(existsSync) : undefined;
}

const hasSchema = (directory: string): boolean =>
  hasConfig(directory) || Boolean(findDefaultSchema(directory) ?? readManifest(directory).prisma?.schema);

function findPackages(directory: string, depth: number): string[] {
  if (depth === 0) return [];
  return readdirSync(directory, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name))
    .map(({ name }) => join(directory, name))
    .flatMap((child) => (isPackage(child) ? [child] : findPackages(child, depth - 1)));
}

/** Empty unless `directory` is the root of a workspace. */
export function findWorkspacePackages(directory: string): string[] {
  const isWorkspace =
    readManifest(directory).workspaces || existsSync(join(directory, 'pnpm-workspace.yaml'));
  return isWorkspace ? findPackages(directory, MAX_WORKSPACE_DEPTH) : [];
}

/** The directory in which the project runs Prisma: the initial one, or a package of its workspace. */
export function findProjectRoot({ config, schema }: ProjectOptions): string {
  if (config || hasConfig(INITIAL_DIRECTORY)) return INITIAL_DIRECTORY;
  if (schema) {
    // The package's config may set the migrations directory.
    const owner = findPackageRoot(resolve(schema));
    return isPackage(owner) && hasConfig(owner) ? owner : INITIAL_DIRECTORY;
  }
  if (hasSchema(INITIAL_DIRECTORY)) return INITIAL_DIRECTORY;
  const roots = findWorkspacePackages(INITIAL_DIRECTORY).filter(
    (path) => hasSchema(path) || findScriptSchema(path),
  );
  if (roots.length <= 1) return roots[0] ?? INITIAL_DIRECTORY;
  const list = roots.map((path) => formatPath(path)).join(', ');
  throw new CliError('usage', `Several packages have a Prisma schema: ${list}. Run this in one of them.`);
}
