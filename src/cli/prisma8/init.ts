import { readdirSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { CliError } from '../command';
import { assertNoConflicts } from '../init/conflicts';
import { collectContents, type InitPlan } from '../init/file-changes';
import { formatFlags, formatUsageExample, listCdCommands } from '../init/next-steps';
import { planModels } from '../init/plan-models';
import { formatPath } from '../project/paths';
import type { Project } from '../project/project';
import type { Part } from '../schema/parts';
import { toContractPart } from './contract-models';

/** Adds the models to the contract. Prisma 8 plans the migration from them, CHECK constraints included. */
export function planPrisma8Init(project: Project, parts: Part[], shopPrefix: string | undefined): InitPlan {
  if (!project.contract!.isEditable) {
    throw new CliError(
      'problem',
      `init cannot edit ${formatPath(project.schemaPath)}: it supports only a contract in Prisma 8's schema language, ` +
        'not one in TypeScript or from prisma7Schema(). Convert it with `npx prisma contract print`. ' +
        'While Prisma 7 manages the schema, install its CLI instead: npm install --save-dev @prisma/prisma7',
    );
  }
  assertNoConflicts(project, parts);
  const changes = planModels(project, parts.map(toContractPart));
  const isUnchanged = collectContents(changes).size === 0;
  return {
    changes,
    nextSteps: isUnchanged ? ['There was nothing new to add.'] : formatNextSteps(project, shopPrefix),
  };
}

function formatNextSteps(project: Project, shopPrefix: string | undefined): string[] {
  const history = join(project.migrationsPath, 'app');
  // `db update` creates this directory too, for its refs.
  const hasMigrations = existsSync(history) && readdirSync(history).some((name) => name !== 'refs');
  const commands = [
    'prisma contract emit',
    ...(hasMigrations
      ? ['prisma migration plan --name orderonce', 'prisma db migrate']
      : ['prisma db update']),
    'orderonce repair',
  ];
  return [
    'Next, create the tables. The last command adds the collations and rows that a contract cannot declare:',
    ...listCdCommands(project).map((command) => `  ${command}`),
    ...commands.map((command) => `  npx ${command}${formatFlags(project)}`),
    '',
    ...formatUsageExample('prisma: db', shopPrefix),
  ];
}
