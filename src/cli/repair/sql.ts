import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quoteName } from '../../dialects/postgresql/builder';
import { CliError } from '../command';
import { getEngineUrl } from '../database/connect';
import { createTemporaryDirectory } from '../project/paths';
import type { Project } from '../project/project';

/** Reads the database's catalog. */
export type Query = <Row>(sql: string, ...values: unknown[]) => Promise<Row[]>;

/** Uses `prisma db execute`, because the CLI's own connections would time out while a large table is rebuilt. */
export function executeDdl(project: Project, statements: string[]): void {
  if (statements.length === 0) return;
  using directory = createTemporaryDirectory();
  const cwd = directory.path;
  const args = ['db', 'execute', '--stdin'];
  if (project.prisma.major === 6) {
    const datasource = `datasource db {\n provider = "${project.provider}"\n url = env("ORDERONCE_URL")\n}`;
    writeFileSync(join(cwd, 'schema.prisma'), datasource);
    args.push('--schema', 'schema.prisma');
  } else {
    const config = 'export default { datasource: { url: process.env.ORDERONCE_URL } };';
    writeFileSync(join(cwd, 'prisma.config.mjs'), config);
  }
  const setSearchPath = `SET LOCAL search_path = ${quoteName(project.namespace)}`;
  const input = [...(project.provider === 'postgresql' ? [setSearchPath] : []), ...statements]
    .map((sql) => `${sql.replace(/;\s*$/, '')};\n`)
    .join('');
  const error = project.prisma.run(args, { cwd, input, env: { ORDERONCE_URL: getEngineUrl(project) } });
  if (error) throw new CliError('problem', `${error}\n\nCorrect that, and run repair again.`);
}
