import { createDatabase } from '../support/create-database';
import { provider, serverTest, serverUrl } from '../support/database';
import {
  NO_DEFAULT_FILES,
  createConfig,
  createProject,
  createModel,
  createSchema,
  createPrisma6Schema,
} from './project';
import { ORDER_ID, seedOrder, describeTables, runPortableSql } from './tables';

const FILE = 'prisma/schema.prisma';
const dropCallbacks: (() => Promise<void>)[] = [];
afterAll(() => Promise.all(dropCallbacks.map((drop) => drop())));

async function createDatabaseUrl(migrate = false) {
  const { url, drop } = await createDatabase(serverUrl, { migrate });
  dropCallbacks.push(drop);
  return url;
}

async function createPushProject(prisma: number, models: string) {
  const url = await createDatabaseUrl();
  const files =
    prisma === 6
      ? { ...NO_DEFAULT_FILES, [FILE]: createPrisma6Schema(provider, models) }
      : { 'prisma.config.ts': createConfig(FILE), [FILE]: createSchema(provider, models) };
  return { url, project: createProject({ ...files, '.env': `DATABASE_URL=${url}` }, { prisma }) };
}

if (provider === 'sqlserver') {
  test('repair reports that it does not support SQL Server', async () => {
    const { project } = await createPushProject(7, '');
    await project.runOrThrow('orderonce init');
    expect((await project.orderonce('repair')).stderr).toContain('repair does not support SQL Server');
  });
} else {
  serverTest.each([6, 7])(
    'on Prisma %i, a db push project with its own Order gets the tables of a migrated one, and keeps them',
    async (prisma) => {
      const { url, project } = await createPushProject(prisma, createModel('Order') + createModel('Product'));
      await project.runPrintedCommands(await project.runOrThrow('orderonce init --prefix Shop'));
      expect(Object.keys(project.readFiles()).filter((path) => path.includes('migrations'))).toEqual([]);
      const describeShopTables = async () =>
        (await describeTables(url, 'Shop')).map((line) => line.replaceAll('Shop', '')).toSorted();
      const migrated = await describeTables(await createDatabaseUrl(true));
      expect(await describeShopTables()).toEqual(migrated);

      project.write(FILE, project.read(FILE).replace('model ShopOrder {', 'model ShopOrder {\n  gift Int?'));
      await project.runOrThrow('prisma db push');
      expect((await describeShopTables()).filter((line) => !line.startsWith('Order gift'))).toEqual(migrated);
      expect(await project.runOrThrow('orderonce repair')).toContain('nothing to repair');
      expect(await runPortableSql(url, 'SELECT name FROM "OnceSetting"')).toEqual([
        { name: 'installationId' },
      ]);

      expect(await project.runOrThrow('orderonce audit')).toContain('Problems: none');
      await seedOrder(url, 'Shop');
      expect(await project.runOrThrow('orderonce show r')).toContain(`${ORDER_ID}: now placed`);
    },
  );

  test('repair reports that it does not support a renamed table', async () => {
    const { project } = await createPushProject(7, '');
    await project.runOrThrow('orderonce init');
    project.write(FILE, project.read(FILE).replace('model Order {', '$&\n  @@map("orders")'));
    expect((await project.orderonce('repair')).stderr).toContain('renames Order');
  });

  serverTest('repair drops the checks of release 0.1.0, which would reject a workflow', async () => {
    const { url, project } = await createPushProject(7, createModel('User'));
    await project.runOrThrow('orderonce init');
    await project.runOrThrow('prisma db push');
    for (const table of ['IdempotencyRecord', 'OutboxMessage'])
      await runPortableSql(
        url,
        `ALTER TABLE "${table}" ADD CONSTRAINT "${table}_state_check" CHECK (state <> 'running')`,
      );
    await project.runOrThrow('orderonce repair');
    expect(await describeTables(url)).toEqual(await describeTables(await createDatabaseUrl(true)));
  });

  serverTest("repair keeps the rows, and the application's foreign keys to the shipped tables", async () => {
    const { url, project } = await createPushProject(7, createModel('User'));
    await project.runOrThrow('orderonce init');
    expect((await project.orderonce('repair')).stderr).toContain('First run: npx prisma db push');
    const addRelation = (name: string) =>
      project.write(
        FILE,
        project.read(FILE).replace('model Product {', `model Product {\n  all${name} ${name}[]`) +
          createModel(
            name,
            'sku String @map("code")\n  product Product @relation(fields: [sku], references: [sku], onDelete: Cascade)',
          ),
      );
    addRelation('Review');
    await project.runOrThrow('prisma db push');
    await seedOrder(url);
    await runPortableSql(url, `INSERT INTO "Review" VALUES (1, 'MUG')`);
    if (provider === 'mysql') {
      await runPortableSql(url, `INSERT INTO "Review" VALUES (2, 'mug')`);
      const before = await describeTables(url);
      expect((await project.orderonce('repair')).stderr).toContain('Review.code holds "mug"');
      expect(await describeTables(url)).toEqual(before);
      await runPortableSql(url, 'DELETE FROM "Review" WHERE id = 2');
    }

    await project.runOrThrow('orderonce repair');
    expect(await describeTables(url)).toEqual(await describeTables(await createDatabaseUrl(true)));
    expect(
      await runPortableSql(url, 'SELECT "orderId", code FROM "OrderLine" JOIN "Review" ON code = sku'),
    ).toEqual([{ orderId: ORDER_ID, code: 'MUG' }]);
    await expect(runPortableSql(url, `INSERT INTO "Review" VALUES (2, 'mug')`)).rejects.toThrow(
      /foreign key/,
    );
    expect(await project.runOrThrow('prisma db push')).toContain('already in sync');

    // On MySQL the push of a later relation to a SKU stops at its foreign key.
    addRelation('Photo');
    if (provider === 'mysql') {
      expect(await project.prisma('db', 'push')).toMatchObject({ code: 1 });
      await project.runOrThrow('orderonce repair');
    }
    await project.runOrThrow('prisma db push');
    await expect(runPortableSql(url, `INSERT INTO "Photo" VALUES (1, 'mug')`)).rejects.toThrow(/foreign key/);
  });
}
