// Projects of 0.2.0 that gain this release's models and migrations. test/upgrade covers their data, and 0.1.0.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { findRemainingSql } from '../../src/cli/repair/resume-mysql';
import { readPart } from '../../src/cli/schema/parts';
import { createDatabase, runSql } from '../support/create-database';
import { provider, serverTest, serverUrl, useDatabase } from '../support/database';
import { checkOutRelease } from '../upgrade/released';
import { createModel, createProject, createSchema } from './project';
import { describeTables } from './tables';

const ONCE = 'prisma/orderonce-once.prisma';
const SHOP = 'prisma/orderonce-shop.prisma';
const NO_DRIFT = 'prisma migrate diff --from-config-datasource --to-schema prisma --exit-code';

function createReleasedProject(url: string) {
  const project = createProject({
    'prisma/schema.prisma': createSchema(provider),
    '.env': `DATABASE_URL=${url}`,
  });
  const program = [
    '--require',
    require.resolve('tsx/cjs'),
    join(checkOutRelease('0.2.0'), 'src/cli/main.ts'),
  ];
  execFileSync(process.execPath, [...program, 'init', '--prefix', 'Shop'], { cwd: project.directory });
  return project;
}

// The second test compares its database with the one that the first has migrated.
const [migrated, pushed] = [useDatabase({ migrate: false }), useDatabase({ migrate: false })];

serverTest(
  'edited models keep their edits and deploy with no drift, unless a new model name is in use',
  async () => {
    const project = createReleasedProject(migrated.url);
    for (const file of [ONCE, SHOP])
      project.write(file, project.read(file).replace(/^model \w+ \{/m, '$&\n  // Edited.'));
    project.write('prisma/own.prisma', createModel('OnceLock'));
    expect(await project.orderonce('init')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Your model OnceLock'),
    });

    project.remove('prisma/own.prisma');
    await project.runPrintedCommands(await project.runOrThrow('orderonce init'));
    for (const file of [ONCE, SHOP]) expect(project.read(file)).toContain('// Edited.');
    await project.runOrThrow(NO_DRIFT);
    if (provider !== 'sqlserver')
      expect(await project.runOrThrow('orderonce repair')).toContain('nothing to repair');
  },
);

serverTest('a db push project gets the tables of a migrated one', async () => {
  const project = createReleasedProject(pushed.url);
  for (const name of project.listMigrations())
    await runSql(pushed.url, project.read(`prisma/migrations/${name}/migration.sql`));
  // On SQL Server a db push project keeps the scripts that it has executed.
  if (provider !== 'sqlserver') project.remove('prisma/migrations');
  project.write('prisma/own.prisma', createModel('User'));
  await project.runPrintedCommands(await project.runOrThrow('orderonce init'));
  expect(await describeTables(pushed.url, 'Shop')).toEqual(await describeTables(migrated.url, 'Shop'));
});

if (provider === 'mysql') {
  test('migration 0005 can be completed after any of its statements', async () => {
    const [tables, workflows, operations] = readPart(provider, 'once').migrations.map(({ sql }) => sql);
    const statements = operations.split(/(?<=;)\n\n/);
    const selectIndexes =
      'SELECT DISTINCT index_name FROM information_schema.statistics WHERE table_schema = DATABASE() ORDER BY 1';
    const finalStates = new Set<string>();
    for (let count = 1; count <= statements.length; count++) {
      const { url, drop } = await createDatabase(serverUrl, { migrate: false });
      await runSql(url, tables, workflows, ...statements.slice(0, count));
      const remainingSql = await findRemainingSql(operations, (sql): any => runSql(url, sql));
      // The last statement inserts the installation id, which repair does for every database that lacks it.
      expect(remainingSql === undefined).toBe(count >= statements.length - 1);
      if (remainingSql) await runSql(url, remainingSql);
      finalStates.add(JSON.stringify([await describeTables(url), await runSql(url, selectIndexes)]));
      await drop();
    }
    expect(finalStates.size).toBe(1);
  });
}
