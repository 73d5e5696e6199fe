import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseSchema, type Block } from '../../prisma/schema-parser';
import { readModels } from '../../prisma/v8/contract';
import { CliError } from '../command';
import { loadEnvFiles } from '../project/config';
import type { ProjectOptions } from '../project/discovery';
import { formatPath, readText } from '../project/paths';
import { resolveModule, type PrismaCli } from '../project/prisma-cli';

/** The `orm` section of a prisma.config.ts. */
interface OrmConfig {
  target: { targetId: string };
  contract?: { source: { inputs?: string[] }; output: string };
  db?: { connection?: unknown };
}

/** Returns the `Project` of a package that has only Prisma 8. `root` is the working directory. */
export async function loadPrisma8Project(prisma: PrismaCli, root: string, flags: ProjectOptions) {
  if (flags.schema)
    throw new CliError(
      'usage',
      '--schema does not apply to Prisma 8, whose config names the contract. Pass --config.',
    );
  const configFile = flags.config ?? resolve('prisma.config.ts');
  loadEnvFiles([root]);
  const { expandContractInputs, loadConfigForSections } = prisma.require(
    '@prisma/orm-toolchain/config-loader',
  );
  const loaded = existsSync(configFile) && (await loadConfigForSections(configFile, ['target', 'contract']));
  const { target, contract, db }: Partial<OrmConfig> = loaded.value ?? {};
  if (!target || !contract) {
    const reason = loaded.failure ? `: ${loaded.failure.why ?? loaded.failure.message}` : '.';
    throw new CliError(
      'setup',
      `Found no Prisma 8 contract in ${formatPath(configFile)}${reason}\n` +
        'To set Prisma 8 up, run: npx prisma orm init --target postgres --authoring psl\n' +
        'To keep a Prisma 7 schema, run: npm install --save-dev @prisma/prisma7',
    );
  }
  if (target.targetId !== 'postgres') {
    const message = `The database in ${formatPath(configFile)} is ${target.targetId}. On Prisma 8, orderonce supports only PostgreSQL; for MySQL, MariaDB or SQL Server, use Prisma 7.`;
    throw new CliError('problem', message);
  }

  const schemaFiles: string[] = [...(await expandContractInputs(contract.source.inputs))];
  const missingFile = schemaFiles.find((file) => !existsSync(file));
  if (missingFile || !schemaFiles[0]) {
    throw new CliError(
      'setup',
      `The contract ${formatPath(missingFile ?? contract.source.inputs![0]!)} does not exist.`,
    );
  }
  const schemaPath = schemaFiles[0];
  const blocks = schemaFiles
    .filter((file) => file.endsWith('.prisma'))
    .flatMap((file) => parseSchema(readText(file)).map((block) => ({ ...block, file })));
  // Only a schema of Prisma 7 has a datasource.
  const isEditable = schemaPath.endsWith('.prisma') && !blocks.some(({ kind }) => kind === 'datasource');
  const emitted = { file: resolve(contract.output), isEditable };
  const url = typeof db?.connection === 'string' && db.connection ? db.connection : undefined;
  return {
    prisma,
    root,
    configFile,
    flags,
    schemaPath,
    schemaFiles,
    contract: emitted,
    migrationsPath: resolve('migrations'),
    provider: 'postgresql' as const,
    url,
    unsetVariables: url ? [] : ["DATABASE_URL, or db.connection in Prisma's config"],
    namespace: 'public',
    // A contract has no datasource, and so none of its settings.
    datasource: { ...parseSchema('datasource db {}')[0]!, file: schemaPath },
    declarations: isEditable ? blocks : readEmittedDeclarations(emitted.file),
    resolveModule: (specifier: string, installArguments: string) =>
      resolveModule([dirname(configFile), root], specifier, installArguments),
  };
}

export function readEmittedContract(file: string): Parameters<typeof readModels>[0] {
  if (existsSync(file)) return JSON.parse(readText(file));
  throw new CliError('setup', `${formatPath(file)} does not exist. Run: npx prisma contract emit`);
}

/** The names in a contract whose source is not in Prisma 8's schema language. */
function readEmittedDeclarations(file: string): (Block & { file: string })[] {
  return Array.from(readModels(readEmittedContract(file)).values()).flatMap(({ name, dbName, fields }) => {
    const lines = fields
      .values()
      .map((field) => `${field.name} Unknown @map(${JSON.stringify(field.dbName)})\n`);
    return parseSchema(`model ${name} {\n${[...lines].join('')}}`).map((block) => ({
      ...block,
      dbName,
      file,
    }));
  });
}
