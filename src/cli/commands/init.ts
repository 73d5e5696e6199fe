import { CliError, type CliCommand } from '../command';
import { assertNoConflicts } from '../init/conflicts';
import { collectContents, writeFiles, createInitError, type InitPlan } from '../init/file-changes';
import { formatNextSteps } from '../init/next-steps';
import { planMigrations, usesMigrate } from '../init/plan-migrations';
import { planModels } from '../init/plan-models';
import { planRelations } from '../init/plan-relations';
import { findSharedQueuePackages, formatSharedQueueWarning } from '../init/shared-queues';
import { validateSchema } from '../init/validate-schema';
import { planPrisma8Init } from '../prisma8/init';
import { formatPath } from '../project/paths';
import { loadProject, type Project } from '../project/project';
import { findMigratedPrefix, readHistory, type HistoryEntry } from '../schema/history';
import { findMarkerModel, findShopPrefix, readPart, type Part } from '../schema/parts';

// Keeps every prefixed identifier within PostgreSQL's limit of 63 characters.
const PREFIX_PATTERN = /^[A-Z][A-Za-z0-9]{0,19}$/;

export const init: CliCommand = {
  summary: "Add orderonce's models and migrations to this project",
  usage: '[--only once | --prefix <Name>]',
  help: `It needs no database. Run it again after an upgrade: it adds what is new, and keeps your edits.

  --only once      Omit the shop's tables, for a project that has its own orders
  --prefix <Name>  Prefix the names of the shop's models and tables: Shop gives ShopOrder`,
  options: { only: { type: 'string' }, prefix: { type: 'string' } },
  operandCount: 0,

  async run({ options }) {
    validateOptions(options);
    const project = await loadProject(options);
    const history = readHistory(project);
    const prefix = choosePrefix(findShopPrefix(project) ?? findMigratedPrefix(history), options.prefix);
    const partNames: Part['name'][] = options.only ? ['once'] : ['once', 'shop'];
    const parts = partNames.map((name) => readPart(project.provider, name, prefix));
    const shopPrefix = options.only ? undefined : prefix;
    const { changes, nextSteps } = project.contract
      ? planPrisma8Init(project, parts, shopPrefix)
      : planInit(project, history, parts, shopPrefix);
    const sharedQueuePackages = findSharedQueuePackages(project);
    writeFiles(collectContents(changes));

    const files = changes.map(({ action, path, note }) => ({ action, path: formatPath(path), note }));
    return {
      ok: true,
      data: { provider: project.provider, prefix, files, sharedQueuePackages },
      lines: [
        // Several parts may update the same file.
        ...new Set(
          files.map(({ action, path, note }) => `${action.padEnd(10)}${path}${note ? ` (${note})` : ''}`),
        ),
        '',
        ...nextSteps,
        ...formatSharedQueueWarning(sharedQueuePackages),
      ],
    };
  },
};

/** For Prisma 6 and 7. */
function planInit(
  project: Project,
  history: HistoryEntry[],
  parts: Part[],
  shopPrefix: string | undefined,
): InitPlan {
  assertNoConflicts(project, parts);
  const isMigrateProject = usesMigrate(project, history);
  const modelChanges = planModels(project, parts);
  const changes = [
    ...modelChanges,
    // On SQL Server only the migrations can create the tables, because `repair` does not support it.
    ...(isMigrateProject || project.provider === 'sqlserver' ? planMigrations(project, history, parts) : []),
    ...planRelations(project, history),
  ];
  validateSchema(project, collectContents(modelChanges));
  const isUpgrade =
    parts.every(({ name }) => findMarkerModel(project, name)) &&
    modelChanges.some(({ action }) => action === 'updated');
  return {
    changes,
    nextSteps: formatNextSteps(project, { changes, isMigrateProject, isUpgrade, shopPrefix }),
  };
}

function validateOptions({ only, prefix }: Record<string, string | undefined>): void {
  if (only !== undefined && only !== 'once') {
    throw new CliError('usage', `--only takes once, not "${only}". The shop requires the tables of once.`);
  }
  if (prefix === undefined) return;
  if (only) throw new CliError('usage', '--prefix applies to the shop, and --only once leaves the shop out.');
  if (!PREFIX_PATTERN.test(prefix)) {
    const expected = 'a capital letter and up to 19 more letters or digits, such as Shop';
    throw new CliError('usage', `--prefix takes ${expected}, not "${prefix}".`);
  }
}

function choosePrefix(existing: string | undefined, requested: string | undefined): string {
  if (existing === undefined) return requested ?? '';
  if (requested === undefined || requested === existing) return existing;
  throw createInitError(
    `This project already has orderonce's shop, with ${existing ? `the prefix ${existing}` : 'no prefix'}. ` +
      'A database schema has one shop, and its prefix cannot change. Run init without --prefix.',
  );
}
