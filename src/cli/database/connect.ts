import { dirname } from 'node:path';
import { createPoolConfig, type PoolConfig } from '../../dialects/pool-config';
import { findCertificatePath } from '../../dialects/tls';
import { readUrl, type DatabaseUrl } from '../../dialects/url';
import type { OnceOptions } from '../../once/options';
import type { Provider } from '../../store/driver';
import { CliError } from '../command';
import { withPrisma8Client } from '../prisma8/connect';
import type { Project } from '../project/project';
import { createClientClass } from './client-class';

// A user is waiting, and an unreachable database is more often a wrong URL than a transient fault.
const MAX_ATTEMPTS = 4;

/** Calls `work` with options for `createOnce` or `createShop`, and disconnects afterwards. */
export async function withDatabase<Result>(
  project: Project,
  work: (options: OnceOptions) => Promise<Result>,
): Promise<Result> {
  if (project.contract) {
    const config = createPoolConfig(parseProjectUrl(project), { size: 2 });
    return withPrisma8Client(project, config, (prisma) => work({ prisma, maxAttempts: MAX_ATTEMPTS }));
  }
  const source =
    project.prisma.major === 6
      ? { datasourceUrl: getEngineUrl(project) }
      : { adapter: ADAPTER_FACTORIES[project.provider](project) };
  const PrismaClient = createClientClass(project);
  const prisma = new PrismaClient({ ...source, errorFormat: 'minimal' });
  try {
    return await work({ prisma, maxAttempts: MAX_ATTEMPTS });
  } finally {
    await prisma.$disconnect();
  }
}

function requireUrl({ url, unsetVariables }: Project): string {
  if (url) return url;
  const variables = unsetVariables.join(' and ') || "DATABASE_URL, or datasource.url in Prisma's config";
  throw new CliError('setup', `There is no database URL. Set ${variables}.`);
}

export function parseProjectUrl(project: Project): DatabaseUrl {
  const directories = ['.', dirname(project.configFile ?? '.'), dirname(project.datasource.file)];
  const url = readUrl(requireUrl(project), directories);
  if (url.provider === project.provider) return url;
  throw new CliError(
    'setup',
    `The schema's provider is ${project.provider}, but the URL is for ${url.provider}.`,
  );
}

const loadPackage = (project: Project, name: string): Record<string, new (...args: unknown[]) => unknown> =>
  require(project.resolveModule(name, `${name}@7`));

const createProjectPoolConfig = (project: Project): PoolConfig =>
  createPoolConfig({ ...parseProjectUrl(project), schema: project.namespace }, { size: 2 });

const ADAPTER_FACTORIES: Record<Provider, (project: Project) => unknown> = {
  postgresql(project) {
    const config = createProjectPoolConfig(project);
    return new (loadPackage(project, '@prisma/adapter-pg').PrismaPg!)(config, { schema: project.namespace });
  },
  mysql(project) {
    const config = createProjectPoolConfig(project);
    // A Galera cluster requires the text protocol, and every other server supports it.
    return new (loadPackage(project, '@prisma/adapter-mariadb').PrismaMariaDb!)(config, {
      useTextProtocol: true,
    });
  },
  sqlserver: (project) =>
    new (loadPackage(project, '@prisma/adapter-mssql').PrismaMssql!)(requireUrl(project), {
      schema: project.namespace,
    }),
};

/** The URL for one of Prisma's native engines. They run in another directory, so paths are made absolute. */
export function getEngineUrl(project: Project): string {
  if (project.provider === 'sqlserver') return requireUrl(project);
  const url = parseProjectUrl(project);
  const query = new URLSearchParams([...url.parameters]);
  if (project.provider === 'postgresql') query.set('schema', project.namespace);
  for (const name of ['sslcert', 'sslidentity']) {
    const path = findCertificatePath(url, name);
    if (path) query.set(name, path);
  }
  return `${requireUrl(project).split('?', 1)[0]}?${query}`;
}
