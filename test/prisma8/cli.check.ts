import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { TSC_PATH } from '../../scripts/tsc';
import { createShop } from '../../src';
import { createDatabase, runSql, type Database } from '../support/create-database';
import { serverUrl } from '../support/environment';
import { createPrisma8Client } from './client';
import { CONTRACT_HEADER, formatConfig, runPrisma8 } from './contract';

const root = join(__dirname, '../..');
const databases: Database[] = [];
const directories: string[] = [];

// The compiled CLI is run, since tsx would convert Prisma 8's ES modules to CommonJS.
beforeAll(() => void execFileSync(process.execPath, [TSC_PATH], { cwd: root }));

afterAll(async () => {
  await Promise.all(databases.map((database) => database.drop()));
  for (const directory of directories) fs.rmSync(directory, { recursive: true });
});

/** Creates a project under test/prisma8, so that it resolves that directory's packages. */
async function createProject({ models = '', migrate = false, source = "'./contract.prisma'" } = {}) {
  const database = await createDatabase(serverUrl, { migrate });
  const directory = fs.mkdtempSync(join(__dirname, 'generated/project-'));
  databases.push(database);
  directories.push(directory);
  const env = { DATABASE_URL: database.url };
  fs.writeFileSync(join(directory, 'contract.prisma'), CONTRACT_HEADER + models);
  fs.writeFileSync(join(directory, 'prisma.config.ts'), formatConfig(source));
  const runPrisma = (command: string) => runPrisma8(directory, command.split(' '), env);
  const runCli = (command: string) =>
    spawnSync(process.execPath, [join(root, 'dist/cli/main.js'), ...command.split(' ')], {
      cwd: directory,
      env: { ...process.env, ...env },
      encoding: 'utf8',
    });
  return { url: database.url, directory, runPrisma, runCli };
}

const SUCCESS = { status: 0, stderr: '' };

/** The columns, indexes and constraints of orderonce's tables, without the names of CHECK constraints. */
const describeTables = (url: string) =>
  runSql(
    url,
    `WITH own AS (SELECT oid, relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
       AND relname NOT IN ('Account', 'Note', 'shop_items', 'Booking', 'CartLine'))
     SELECT concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull, attcollation::regcollation,
       pg_get_expr(adbin, adrelid)) AS line
     FROM own JOIN pg_attribute ON attrelid = own.oid AND attnum > 0 AND NOT attisdropped
       LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
     UNION ALL SELECT pg_get_indexdef(indexrelid) FROM own JOIN pg_index ON indrelid = own.oid
     UNION ALL SELECT concat_ws(' ', relname, CASE contype WHEN 'f' THEN conname END, pg_get_constraintdef(pg_constraint.oid))
     FROM own JOIN pg_constraint ON conrelid = own.oid AND contype <> 'n' ORDER BY 1`,
  );

/** Runs `init` and the commands that it prints, and returns its output. */
async function expectInitToCreateTables({ url, runCli, runPrisma }): Promise<string> {
  const init = runCli('init');
  expect(init).toMatchObject(SUCCESS);
  for (const [, program, command] of init.stdout.matchAll(/^ {2}npx (\w+) (.*)/gm)) {
    if (program === 'prisma') runPrisma(command!);
    else expect(runCli(command!)).toMatchObject(SUCCESS);
  }
  const migrated = await createDatabase(serverUrl);
  databases.push(migrated);
  expect(await describeTables(url)).toEqual(await describeTables(migrated.url));
  return init.stdout;
}

test("in a project with migrations, init's printed commands plan and apply another", async () => {
  const project = await createProject({ models: 'model Account {\n  id Int @id\n}\n' });
  for (const command of ['contract emit', 'migration plan --name first', 'db migrate --advance-ref db'])
    project.runPrisma(command);
  expect(await expectInitToCreateTables(project)).toContain('prisma migration plan');
}, 240_000);

test("init's printed commands create the tables of the SQL migrations, and the other commands work on them", async () => {
  const { url, runCli, runPrisma } = await createProject();
  await expectInitToCreateTables({ url, runCli, runPrisma });
  runPrisma('db verify --strict');
  expect(runCli('init').stdout).toContain('There was nothing new to add.');

  await using prisma = createPrisma8Client(url, { plain: true });
  const shop = createShop({ prisma });
  await shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 100, currency: 'USD' });
  await shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 3 }] }, { requestId: 'delivery' });
  expect(runCli('show delivery')).toMatchObject({ ...SUCCESS, stdout: expect.stringContaining('+3 MUG') });
  expect(runCli('status')).toMatchObject(SUCCESS);
  expect(await shop.once.workflow('call', (_, step) => step.call('one', () => 1)).run(null)).toMatchObject({
    value: 1,
  });
  expect(runCli('audit')).toMatchObject({ ...SUCCESS, stdout: expect.stringContaining('Problems: none') });
  expect(runCli('prune --older-than 0h').stdout).toMatch(/Results deleted: [1-9]/);
}, 240_000);

test('a contract from init adopts the tables of Prisma 7, and keeps their rows', async () => {
  const { url, runCli, runPrisma } = await createProject({ migrate: true });
  await runSql(
    url,
    'DROP TABLE "Note", "Account", shop_items, "Booking", "CartLine"',
    `INSERT INTO "Product" (sku, name, "priceMinor", currency, active) VALUES ('MUG', 'Mug', 1, 'USD', true)`,
  );
  const before = await describeTables(url);
  expect(runCli('init')).toMatchObject(SUCCESS);
  runPrisma('contract emit');
  runPrisma('db update');
  expect(await describeTables(url)).toEqual(before);
  expect(await runSql(url, 'SELECT sku FROM "Product"')).toEqual([{ sku: 'MUG' }]);
}, 240_000);

test("init rejects a model name that conflicts with the shop's, and --prefix avoids the conflict", async () => {
  const { runCli, runPrisma } = await createProject({ models: 'model Order {\n  id Int @id\n}\n' });
  expect(runCli('init')).toMatchObject({ status: 1, stderr: expect.stringContaining('--prefix Shop') });
  expect(runCli('init --prefix Shop')).toMatchObject(SUCCESS);
  runPrisma('contract emit');
}, 240_000);

test('init warns about a dependency that is a shared queue', async () => {
  const { directory, runCli } = await createProject();
  fs.writeFileSync(join(directory, 'package.json'), JSON.stringify({ dependencies: { 'p-queue': '9' } }));
  expect(runCli('init').stdout).toContain('this project depends on p-queue');
  expect(JSON.parse(runCli('init --json').stdout).sharedQueuePackages).toEqual(['p-queue']);
}, 240_000);

test("the client's types are inferred for tx, results and createStock", () => {
  execFileSync(process.execPath, [TSC_PATH, '-p', __dirname], { stdio: 'inherit' });
}, 240_000);
