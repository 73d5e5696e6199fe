import { readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { createTemporaryDirectory } from '../project/paths';
import { getSettingItems, type Project } from '../project/project';
import { createInitError, writeFiles, type FileContents } from './file-changes';

/** Runs `prisma validate` on a copy of the schema with the changes applied, before any file is written. */
export function validateSchema(project: Project, changedFiles: FileContents): void {
  if (changedFiles.size === 0) return;
  const currentFiles = new Map(project.schemaFiles.map((file) => [file, readFileSync(file)]));
  const error = findValidationError(project, new Map([...currentFiles, ...changedFiles]));
  if (error === undefined) return;
  const existingError = findValidationError(project, currentFiles);
  const reason = existingError
    ? `Prisma rejects the schema as it is. Correct that first.\n\n${existingError}`
    : `Prisma rejects the schema with orderonce's models in it.\n\n${error}`;
  throw createInitError(reason);
}

function findValidationError(project: Project, files: FileContents): string | undefined {
  using directory = createTemporaryDirectory();
  const cwd = directory.path;
  const getCopyPath = (path: string): string => join(cwd, relative(dirname(project.schemaPath), path));
  writeFiles(new Map(Array.from(files, ([path, content]) => [getCopyPath(path), content])));
  // Prisma 6 requires the URL variables to be set, although it opens no connection.
  const names = ['url', 'directUrl', 'shadowDatabaseUrl'].flatMap((key) =>
    getSettingItems(project.datasource, key),
  );
  const env = Object.fromEntries(names.map((name) => [name, `${project.provider}://unused.invalid/${name}`]));
  return project.prisma.run(['validate', '--schema', getCopyPath(project.schemaPath)], { cwd, env });
}
