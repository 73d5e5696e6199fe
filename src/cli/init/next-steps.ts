import { formatPath, INITIAL_DIRECTORY, quoteShellArgument } from '../project/paths';
import type { ProjectOptions } from '../project/discovery';
import type { Project } from '../project/project';
import { collectContents, type FileChange } from './file-changes';

interface InitSummary {
  changes: FileChange[];
  isMigrateProject: boolean;
  /** The project had all of these parts before, so a database may have their tables. */
  isUpgrade: boolean;
  /** `undefined` without the shop. */
  shopPrefix: string | undefined;
}

export const formatFlags = (
  project: Project,
  flags: ProjectOptions & { file?: string } = project.flags,
): string =>
  Object.entries(flags)
    .map(([name, path]) => (path ? ` --${name} ${quoteShellArgument(formatPath(path, project.root))}` : ''))
    .join('');

const formatRepairCommand = (project: Project): string => `npx orderonce repair${formatFlags(project)}`;

export function formatRepairAdvice(project: Project): string {
  return project.provider === 'sqlserver'
    ? "For a database that `db push` manages, apply each of orderonce's migrations with `prisma db execute --file` before you push."
    : `Tables that \`db push\` created lack orderonce's collations and CHECK constraints. To add them, run: ${formatRepairCommand(project)}`;
}

/** Empty unless Prisma runs in another directory than `init` did. */
export const listCdCommands = ({ root }: Project): string[] =>
  root === INITIAL_DIRECTORY ? [] : [`cd ${quoteShellArgument(formatPath(root))}`];

/** `shopPrefix` is `undefined` without the shop. */
export function formatUsageExample(clientOption: string, shopPrefix: string | undefined): string[] {
  const [factory, variable] = shopPrefix === undefined ? ['createOnce', 'once'] : ['createShop', 'shop'];
  return [
    'Then, with your Prisma client:',
    `  import { ${factory} } from 'orderonce';`,
    `  export const ${variable} = ${factory}({ ${clientOption}${shopPrefix ? `, prefix: '${shopPrefix}'` : ''} });`,
  ];
}

export function formatNextSteps(project: Project, summary: InitSummary): string[] {
  const { changes, isMigrateProject, isUpgrade, shopPrefix } = summary;
  if (collectContents(changes).size === 0)
    return ['There was nothing new to add.', formatRepairAdvice(project)];
  const commands = listCommands(project, summary).map((command) => `  ${command}`);
  if (isUpgrade) {
    const pushAdvice =
      project.provider === 'sqlserver'
        ? formatRepairAdvice(project)
        : `For a database that \`db push\` manages, run \`${formatRepairCommand(project)}\` and then push, instead of \`migrate deploy\`.`;
    return [
      "Next, read in orderonce's CHANGELOG.md which tables the upgrade locks. Then upgrade the tables and the client:",
      ...commands,
      ...(isMigrateProject ? ['', pushAdvice] : []),
    ];
  }
  return [
    'Next, create the tables and the client:',
    ...commands,
    '',
    ...formatUsageExample('prisma', shopPrefix),
    '',
    isMigrateProject
      ? formatRepairAdvice(project)
      : 'This project has no migration history, so these commands use `db push`. Run them on each database.',
  ];
}

function listCommands(project: Project, { changes, isMigrateProject, isUpgrade }: InitSummary): string[] {
  const formatPrismaCommand = (words: string, flags?: Parameters<typeof formatFlags>[1]): string =>
    `npx ${project.prisma.command} ${words}${formatFlags(project, flags)}`;
  const [push, repair] = [formatPrismaCommand('db push'), formatRepairCommand(project)];

  function listSchemaCommands(): string[] {
    if (isMigrateProject) return [formatPrismaCommand('migrate deploy')];
    if (project.provider !== 'sqlserver') return isUpgrade ? [repair, push] : [push, repair];
    // `migrate deploy` would fail with P3005 on a non-empty database, and `repair` does not support SQL Server.
    // `db execute` requires `--schema` on Prisma 6 and rejects it on Prisma 7.
    const flags = { ...project.flags, schema: project.prisma.major === 6 ? project.schemaPath : undefined };
    const scripts = changes.filter(({ action, path }) => action === 'added' && path.endsWith('.sql'));
    return [...scripts.map(({ path }) => formatPrismaCommand('db execute', { file: path, ...flags })), push];
  }

  return [...listCdCommands(project), ...listSchemaCommands(), formatPrismaCommand('generate')];
}
