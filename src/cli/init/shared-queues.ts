import { findPackageRoot, findWorkspacePackages, readManifest } from '../project/discovery';
import { INITIAL_DIRECTORY } from '../project/paths';
import type { Project } from '../project/project';

/** Queues that start a task from the previous task's continuation, and caches that share one call's result. */
const SHARED_QUEUE_PACKAGES = [
  'async',
  'async-cache-dedupe',
  'async-lock',
  'better-queue',
  'bottleneck',
  'dataloader',
  'fastq',
  'p-debounce',
  'p-memoize',
  'p-queue',
  'promise-queue',
  'queue',
];

/** The direct dependencies that can run one request's task in another request's async context. */
export function findSharedQueuePackages(project: Project): string[] {
  const roots = [project.root, INITIAL_DIRECTORY].map((directory) => findPackageRoot(directory));
  const manifests = [...roots, ...findWorkspacePackages(INITIAL_DIRECTORY)].map(readManifest);
  return SHARED_QUEUE_PACKAGES.filter((name) =>
    manifests.some(({ dependencies = {} }) => name in dependencies),
  );
}

export function formatSharedQueueWarning(packages: string[]): string[] {
  if (packages.length === 0) return [];
  return [
    '',
    `Warning: this project depends on ${packages.join(', ')}.`,
    "A queue or cache that requests share can run one request's query in another request's transaction.",
    'Read node_modules/orderonce/docs/guides/existing-app.md#shared-queues-and-caches',
  ];
}
