import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { installPrisma6 } from '../support/install-prisma';

const root = join(__dirname, '../..');
const directories: string[] = [];
// A test runs up to four programs, which is slow on a busy machine.
jest.setTimeout(240_000);
afterAll(() => directories.forEach((directory) => fs.rmSync(directory, { recursive: true })));

/** The config that `prisma init` writes, with another schema setting. */
export const createConfig = (schema = 'prisma') => `import "dotenv/config";
import { defineConfig } from "prisma/config";

export default defineConfig({
  schema: "${schema}",
  migrations: { path: "prisma/migrations" },
  datasource: { url: process.env["DATABASE_URL"] },
});
`;

export const createSchema = (provider: string, rest = '', settings = '') => `generator client {
  provider = "prisma-client"
  output   = "../generated/prisma"
}

datasource db {
  provider = "${provider}"
  ${settings}
}

${rest}
`;

/** A schema as Prisma 6 has it, with the URL in its datasource. */
export const createPrisma6Schema = (
  provider: string,
  rest = '',
  output = '../generated',
) => `generator client {
  provider = "prisma-client-js"
  output   = "${output}"
}

datasource db {
  provider = "${provider}"
  url      = env("DATABASE_URL")
}

${rest}
`;

export const createModel = (name: string, extra = '') => `model ${name} {\n  id Int @id\n  ${extra}\n}\n`;

/** The names of the migrations that the package ships. */
export const SHIPPED_MIGRATIONS = fs
  .readdirSync(join(root, 'prisma/postgresql/migrations'))
  .filter((name) => !name.endsWith('.toml'));

export type Files = Record<string, string | Buffer | undefined>;
export type Project = ReturnType<typeof createProject>;

/** Omits the files that a project has by default. */
export const NO_DEFAULT_FILES: Files = { 'prisma.config.ts': undefined, 'prisma/schema.prisma': undefined };

/** An application in a temporary directory. The packages of that Prisma are installed in its directory `host`. */
export function createProject(files: Files = {}, { prisma = 7, host = '.' } = {}) {
  const directory = fs.mkdtempSync(join(tmpdir(), 'orderonce-cli-'));
  directories.push(directory);
  const packages = prisma === 6 ? installPrisma6() : join(root, 'node_modules');
  fs.mkdirSync(join(directory, host), { recursive: true });
  fs.symlinkSync(packages, join(directory, host, 'node_modules'));
  const programArguments: Record<string, string[]> = {
    orderonce: ['--require', require.resolve('tsx/cjs'), join(root, 'src/cli/main.ts')],
    prisma: [join(packages, 'prisma/build/index.js')],
  };

  function runProgram([program, ...commandArguments]: string[], cwd = '.') {
    const args = [...programArguments[program!]!, ...commandArguments];
    const env = { ...process.env, DATABASE_URL: undefined, CHECKPOINT_DISABLE: '1' };
    return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
      execFile(process.execPath, args, { cwd: join(directory, cwd), env }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? error?.signal ?? 0, stdout, stderr }),
      ),
    );
  }

  function listFiles(path: string): string[] {
    if (path.endsWith('node_modules')) return [];
    if (fs.statSync(join(directory, path)).isFile()) return [path];
    return fs.readdirSync(join(directory, path)).flatMap((name) => listFiles(join(path, name)));
  }

  const project = {
    directory,
    orderonce: (...args: string[]) => runProgram(['orderonce', ...args]),
    prisma: (...args: string[]) => runProgram(['prisma', ...args]),
    /** Runs a command that has to succeed, and returns its output. */
    async runOrThrow(command: string, cwd = '.') {
      const result = await runProgram(command.split(' '), cwd);
      if (result.code !== 0) throw new Error(`${command} failed:\n${result.stdout}${result.stderr}`);
      return result.stdout;
    },
    /** Runs the commands that `init` printed. */
    async runPrintedCommands(initOutput: string) {
      const cwd = /^ {2}cd (.*)/m.exec(initOutput)?.[1];
      for (const command of initOutput.match(/(?<=^ {2}npx ).*/gm)!) await project.runOrThrow(command, cwd);
    },
    read: (path: string) => fs.readFileSync(join(directory, path), 'utf8'),
    write(path: string, text: string | Buffer) {
      fs.mkdirSync(dirname(join(directory, path)), { recursive: true });
      fs.writeFileSync(join(directory, path), text);
    },
    remove: (path: string) => fs.rmSync(join(directory, path), { recursive: true }),
    /** Every file's text, by its path. */
    readFiles: (): Record<string, string> =>
      Object.fromEntries(listFiles('').map((path) => [path, project.read(path)])),
    listMigrations: () =>
      fs
        .readdirSync(join(directory, 'prisma/migrations'))
        .filter((name) => !name.endsWith('.toml'))
        .toSorted(),
  };
  const allFiles = {
    'prisma.config.ts': createConfig(),
    'prisma/schema.prisma': createSchema('postgresql'),
    ...files,
  };
  for (const [path, text] of Object.entries(allFiles)) if (text !== undefined) project.write(path, text);
  return project;
}
