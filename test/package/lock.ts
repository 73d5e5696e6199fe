// Pins what the package tests install, so that a new release on the registry cannot change their result.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dependencies } from '../../package.json';

interface LockEntry {
  version?: string;
  dependencies?: object;
  optionalDependencies?: object;
  peerDependencies?: object;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

/** The `packages` of a package-lock.json, by installation path. */
type LockedPackages = Record<string, LockEntry>;

const REPOSITORY_ROOT = join(__dirname, '../..');

function readLock(directory: string): LockedPackages {
  const path = join(directory, 'package-lock.json');
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {};
}

export function getLockedVersion(name: string, directory = REPOSITORY_ROOT): string {
  return readLock(directory)[`node_modules/${name}`].version!;
}

/**
 * Adds `names`, orderonce's dependencies and everything that they depend on to the lock file of `app`, at the versions
 * in this repository's lock file. Entries that it already has are kept. npm installs a locked version if it is in range.
 */
export function extendLock(app: string, names: string[] = []): LockedPackages {
  const source = readLock(REPOSITORY_ROOT);
  const packages = readLock(app);

  function addPackage(name: string, dependentPath: string): void {
    const path = resolveLockPath(source, name, dependentPath);
    if (!path || packages[path]) return;
    const entry = (packages[path] = source[path]);
    const peers = Object.keys(entry.peerDependencies ?? {}).filter(
      (peer) => !entry.peerDependenciesMeta?.[peer]?.optional,
    );
    for (const dependency of [
      ...Object.keys({ ...entry.dependencies, ...entry.optionalDependencies }),
      ...peers,
    ])
      addPackage(dependency, path);
  }

  for (const name of [...names, ...Object.keys(dependencies)]) addPackage(name, '');
  writeFileSync(
    join(app, 'package-lock.json'),
    JSON.stringify({ lockfileVersion: 3, packages: { '': {}, ...packages } }),
  );
  return packages;
}

/** Follows Node's resolution: the dependent's own node_modules, then each ancestor's. */
function resolveLockPath(packages: LockedPackages, name: string, dependentPath: string): string | undefined {
  const path = join(dependentPath, 'node_modules', name);
  if (packages[path]) return path;
  if (dependentPath === '') return undefined;
  return resolveLockPath(packages, name, dependentPath.slice(0, dependentPath.lastIndexOf('node_modules/')));
}

/** Fails if npm resolved a version itself, which it does when a locked version is missing or out of range. */
export function expectOnlyLockedVersions(app: string, locked: LockedPackages): void {
  const listVersions = (packages: LockedPackages): string[] =>
    Object.entries(packages)
      .filter(([path]) => path.startsWith('node_modules/') && path !== 'node_modules/orderonce')
      .map(([path, { version }]) => `${path.split('node_modules/').at(-1)}@${version}`);
  const lockedVersions = new Set(listVersions(locked));
  expect(listVersions(readLock(app)).filter((version) => !lockedVersions.has(version))).toEqual([]);
}
