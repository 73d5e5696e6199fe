import * as fs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { startTestDatabase, type TestDatabase } from '../../src/testing';
import { runSql } from '../support/create-database';
import { installApp, root, runCommand, tempDirectory, tarball } from './install';

test('publint and attw report no problems in the exports and types', async () => {
  expect(await runCommand(root, ['npx', 'publint', '--strict', tarball])).not.toMatch(/Errors|Warnings/);
  expect(await runCommand(root, ['npx', 'attw', tarball])).toContain('No problems found');
});

test('an install from a git URL of HEAD is built, and includes the migrations and the CLI', async () => {
  const app = fs.mkdtempSync(join(tempDirectory, 'git-'));
  await installApp(app, `git+${pathToFileURL(root)}`, ['@prisma/client']);
  expect(await runCommand(app, ['node', '-p', "typeof require('orderonce').createShop"])).toBe('function\n');
  expect(await runCommand(app, ['npx', '--no', '--', 'orderonce', '--help'])).toContain('init');
  expect(fs.readdirSync(join(app, 'node_modules/orderonce/prisma/postgresql/migrations'))).toContain(
    '0001_orderonce_once',
  );
});

describe('installed from npm pack', () => {
  const app = fs.mkdtempSync(join(tempDirectory, 'app-'));
  let database: TestDatabase;
  const runInApp = (command: string) => runCommand(app, command.split(' '), { DATABASE_URL: database.url });

  beforeAll(async () => {
    database = await startTestDatabase({ migrations: false });
    fs.cpSync(join(__dirname, 'app'), app, { recursive: true });
    await installApp(app, tarball, [
      'prisma',
      '@prisma/client',
      '@prisma/adapter-pg',
      '@electric-sql/pglite',
      'jest',
      'typescript',
      '@types/node',
    ]);
    await runInApp('npx --no orderonce init');
    await runInApp('npx prisma migrate deploy');
    await runInApp('npx prisma generate');
  });
  afterAll(() => database?.stop());

  test('init leaves no schema drift', async () => {
    const diff = await runInApp('npx prisma migrate diff --from-config-datasource --to-schema prisma');
    expect(diff).toContain('No difference detected');
  });

  test('an ES module in TypeScript places an order once, and the CLI shows and audits it', async () => {
    fs.writeFileSync(join(app, 'generated/package.json'), '{ "type": "module" }');
    await runInApp('npx tsc job.mts --strict --skipLibCheck --module nodenext --types node');
    expect(JSON.parse(await runInApp('node job.mjs'))).toMatchObject({
      fired: true,
      outcome: { ok: true, replayed: true, value: { totalMinor: 8900 } },
    });
    expect(await runSql(database.url, 'SELECT "requestId" FROM "Order"')).toEqual([
      { requestId: 'checkout-1' },
    ]);
    expect(await runInApp('npx --no orderonce show checkout-1')).toContain('leaving 9 on hand');
    expect(await runInApp('npx --no orderonce audit')).toContain('Problems: none');
  });

  test('jest with no configuration recovers from a lost COMMIT response, under fake timers', async () => {
    expect(JSON.parse(await runInApp('npx jest --json'))).toMatchObject({ success: true, numPassedTests: 1 });
  });

  test('every server entry point has the same exports through require and import', async () => {
    const script = `for (const entry of ['orderonce', 'orderonce/http', 'orderonce/testing']) {
      const required = (await import('node:module')).createRequire(process.cwd() + '/')(entry);
      const imported = await import(entry);
      const names = Object.keys(required);
      console.log(names.length > 0 && names.every((name) => imported[name] === required[name]));
    }`;
    expect(await runCommand(app, ['node', '--input-type=module', '-e', script])).toBe('true\ntrue\ntrue\n');
  });

  test('the main and HTTP entry points load no module of the test kit, the CLI or Next.js', async () => {
    const script = "require('orderonce');require('orderonce/http');Object.keys(require.cache).join('\\n')";
    const loaded = await runInApp(`node -p ${script}`);
    expect(loaded).toContain('orderonce/dist/shop/shop.js');
    expect(loaded).not.toMatch(/orderonce\/dist\/(testing|cli|next)|pglite/);
    expect(fs.existsSync(join(app, 'node_modules/next'))).toBe(false);
  });
});
