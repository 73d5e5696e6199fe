import { CliError, type CliCommand } from '../command';
import { withDatabase } from '../database/connect';
import { formatRepairAdvice } from '../init/next-steps';
import { repairPrisma8Database } from '../prisma8/repair';
import { loadProject } from '../project/project';
import { REPAIR_PLANNERS, repairDatabase } from '../repair/repair-database';
import type { Query } from '../repair/sql';
import { findRenamedModel, readInstalledParts } from '../schema/parts';

export const repair: CliCommand = {
  summary: 'Add the collations and CHECK constraints that `prisma db push` omits',
  usage: '',
  help: `It changes only what differs from orderonce's migrations, and keeps every row.
It also upgrades the tables of an earlier release, so after an upgrade run it before \`db push\`.
Writes to a table are blocked while it is altered.`,
  options: {},
  operandCount: 0,

  async run({ options }) {
    const project = await loadProject(options);
    const parts = readInstalledParts(project);
    if (parts.length === 0) {
      throw new CliError('setup', "This schema lacks orderonce's models. Run: npx orderonce init");
    }
    if (!REPAIR_PLANNERS[project.provider]) {
      throw new CliError('setup', `repair does not support SQL Server. ${formatRepairAdvice(project)}`);
    }
    const renamedModel = findRenamedModel(project);
    if (renamedModel) {
      throw new CliError(
        'setup',
        `Your schema renames ${renamedModel} or one of its columns with @@map or @map, which repair does not support. ` +
          "Apply orderonce's migrations with your names in them.",
      );
    }
    const statements = project.contract
      ? await repairPrisma8Database(project, parts)
      : await withDatabase(project, ({ prisma }) =>
          repairDatabase(project, parts, (...args) =>
            (prisma as unknown as { $queryRawUnsafe: Query }).$queryRawUnsafe(...args),
          ),
        );
    const lines =
      statements.length === 0
        ? ['There was nothing to repair.']
        : [
            ...statements.map((sql) => `${sql.replace(/\s+/g, ' ')};`),
            '',
            "orderonce's tables are repaired.",
          ];
    return { ok: true, data: { statements }, lines };
  },
};
