import { startTestDatabase } from '../../src/testing';
import { runSql } from '../support/create-database';
import {
  NO_DEFAULT_FILES,
  createProject,
  createModel,
  createSchema,
  createPrisma6Schema,
  SHIPPED_MIGRATIONS,
  type Files,
} from './project';

interface Layout {
  prisma: 6 | 7;
  /** A file named .env gets the database's URL. */
  files: Files;
  flags?: string;
  /** The directory that the packages are installed in. */
  host?: string;
}

const USER = createModel('User');
const createHistory = (directory: string): Files => ({
  [`${directory}/20240101000000_init/migration.sql`]: 'CREATE TABLE "User" (id INT PRIMARY KEY);',
  [`${directory}/migration_lock.toml`]: 'provider = "postgresql"\n',
});
const createConfigWith = (settings: string) =>
  `import 'dotenv/config';\nexport default { ${settings}, datasource: { url: process.env.DATABASE_URL } };`;

const LAYOUTS: Record<string, Layout> = {
  'Prisma 6, one file, no config, and the client generated beside it': {
    prisma: 6,
    files: {
      'prisma/schema.prisma': createPrisma6Schema('postgresql', USER, './generated'),
      'prisma/.env': '',
      ...createHistory('prisma/migrations'),
    },
  },
  'Prisma 6, a directory named in package.json, with the datasource in a subdirectory': {
    prisma: 6,
    files: {
      'package.json': '{ "prisma": { "schema": "db" } }',
      'db/base/main.prisma': createPrisma6Schema('postgresql', '', '../../generated'),
      'db/user.prisma': USER,
      '.env': '',
      ...createHistory('db/base/migrations'),
    },
  },
  "Prisma 6, a pnpm workspace whose package's scripts name the schema": {
    prisma: 6,
    host: 'packages/db',
    files: {
      'package.json': '{}',
      'pnpm-workspace.yaml': 'packages:\n  - packages/*\n',
      'packages/db/package.json': '{ "scripts": { "db": "prisma migrate dev --schema=./src/shop.prisma" } }',
      'packages/db/src/shop.prisma': createPrisma6Schema('postgresql', USER),
      'packages/db/.env': '',
      ...createHistory('packages/db/src/migrations'),
    },
  },
  'Prisma 7, with config, schema and migrations in one directory': {
    prisma: 7,
    files: {
      'prisma.config.mjs': createConfigWith(`schema: 'schema.prisma'`),
      'schema.prisma': createSchema('postgresql', USER).replace('../', './'),
      '.env': '',
      ...createHistory('migrations'),
    },
  },
  'Prisma 7, a config in .config, and a directory that holds the client and, in a subdirectory, the datasource':
    {
      prisma: 7,
      files: {
        '.config/prisma.ts': createConfigWith(`schema: '../prisma'`),
        'prisma/base/main.prisma': createSchema('postgresql', USER),
        '.env': '',
        ...createHistory('prisma/migrations'),
      },
    },
  'Prisma 7, an npm workspace, and --schema for a package whose config sets the migrations path': {
    prisma: 7,
    flags: ' --schema packages/db/models.prisma',
    files: {
      'package.json': '{ "workspaces": ["packages/*"] }',
      'packages/db/package.json': '{ "type": "module" }',
      'packages/db/prisma.config.js': createConfigWith(`migrations: { path: 'history' }`),
      'packages/db/models.prisma': createSchema('postgresql', USER),
      'packages/db/.env': '',
      ...createHistory('packages/db/history'),
    },
  },
};

test.each(Object.entries(LAYOUTS))(
  '%s: the printed commands deploy one history, audit connects, and a second init changes nothing',
  async (_, { prisma, files, flags = '', host }) => {
    const database = await startTestDatabase({ migrations: false });
    try {
      const project = createProject({ ...NO_DEFAULT_FILES, ...files }, { prisma, host });
      const envFile = Object.keys(files).find((path) => path.endsWith('.env'))!;
      // The embedded database has one session, so Prisma 6 must not name its statements.
      const env = `DATABASE_URL="${database.url}?pgbouncer=true"\n`;
      project.write(envFile, env);
      await project.runPrintedCommands(await project.runOrThrow(`orderonce init${flags}`));
      expect(await runSql(database.url, 'SELECT 1 FROM _prisma_migrations')).toHaveLength(
        1 + SHIPPED_MIGRATIONS.length,
      );

      // A workspace may keep its .env only at its root.
      if (envFile.startsWith('packages/')) {
        project.remove(envFile);
        project.write('.env', env);
      }
      expect(await project.runOrThrow(`orderonce audit${flags}`)).toContain('Problems: none');
      const before = project.readFiles();
      expect(await project.runOrThrow(`orderonce init${flags}`)).toContain('nothing new');
      expect(project.readFiles()).toEqual(before);
    } finally {
      await database.stop();
    }
  },
);
