import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { checkOutRelease } from '../upgrade/released';
import {
  NO_DEFAULT_FILES,
  createConfig,
  createProject,
  createModel,
  createSchema,
  SHIPPED_MIGRATIONS,
  type Project,
} from './project';

const ONCE = 'prisma/orderonce-once.prisma';
const SHOP = 'prisma/orderonce-shop.prisma';
const createProjectWithModels = (models: string, provider = 'postgresql', settings = '') =>
  createProject({ 'prisma/schema.prisma': createSchema(provider, models, settings) });

const createProjectWithHistory = (names: string[]) =>
  createProject(
    Object.fromEntries(names.map((name) => [`prisma/migrations/${name}/migration.sql`, 'SELECT 1;'])),
  );
const matchShippedCopies = (prefixPattern: string) =>
  SHIPPED_MIGRATIONS.map((name) => expect.stringMatching(`^${prefixPattern}_${name}$`));

async function expectInitError(project: Project, message: string | RegExp, ...args: string[]) {
  const before = project.readFiles();
  const { code, stderr } = await project.orderonce('init', ...args);
  expect(stderr).toMatch(message);
  expect(code).toBe(1);
  expect(project.readFiles()).toEqual(before);
}

test('a new project from prisma init gets every model and migration, and stays formatted', async () => {
  const project = createProject(NO_DEFAULT_FILES);
  await project.prisma('init', '--datasource-provider', 'postgresql', '--no-skills');
  const { code, stdout } = await project.orderonce('init', '--prefix', 'Shop');
  expect(code).toBe(0);
  expect(stdout).toContain('npx prisma migrate deploy');
  expect(stdout).toContain("createShop({ prisma, prefix: 'Shop' })");
  expect(project.listMigrations()).toEqual(matchShippedCopies('\\d{14}'));
  expect(await project.prisma('format', '--check')).toMatchObject({ code: 0 });
});

test.each([
  [['0_init'], '\\d{14}'],
  [['29990101000000_from_a_fast_clock'], '29990101000001'],
  [['v9_custom_name'], 'v9_custom_name'],
])('the copied migrations sort after %j', async (names, prefix) => {
  const project = createProjectWithHistory(names);
  await project.orderonce('init');
  expect(project.listMigrations()).toEqual([...names, ...matchShippedCopies(prefix)]);
});

test('in a timestamped history with manual_indexes, the copies precede every future migration', async () => {
  const project = createProjectWithHistory(['20250101000000_start', 'manual_indexes']);
  await project.orderonce('init');
  project.write('prisma/migrations/29990101000000_future/migration.sql', 'SELECT 1;');
  expect(project.listMigrations()).toEqual([
    '20250101000000_start',
    ...matchShippedCopies('\\d{14}'),
    '29990101000000_future',
    'manual_indexes',
  ]);
});

test('new copies follow the copies that 0.2.0 named after manual_indexes', async () => {
  const earlierCopy = `manual_indexes_${SHIPPED_MIGRATIONS[0]}`;
  const project = createProjectWithHistory(['20250101000000_start', 'manual_indexes', earlierCopy]);
  await project.orderonce('init');
  expect(project.listMigrations().slice(2)).toEqual(matchShippedCopies('manual_indexes.*'));
});

test("init names the workspace's direct dependencies that are shared queues or caches", async () => {
  const project = createProject({
    'package.json': JSON.stringify({
      workspaces: ['apps/*'],
      dependencies: { 'p-queue': '9', zod: '4' },
      devDependencies: { fastq: '1' },
    }),
    'apps/web/package.json': JSON.stringify({ dependencies: { dataloader: '2' } }),
  });
  expect(await project.runOrThrow('orderonce init')).toMatch(
    /depends on dataloader, p-queue\.[^]*docs\/guides\/existing-app\.md#shared-queues-and-caches/,
  );
  project.write('package.json', '{}');
  expect(await project.runOrThrow('orderonce init')).not.toContain('Warning');
});

test('--only once omits the shop, and a later run adds only the shop, after the latest migration', async () => {
  const project = createProject();
  await project.orderonce('init', '--only', 'once');
  project.write('prisma/migrations/29990101000000_user_change/migration.sql', 'SELECT 1;');
  const before = project.readFiles();
  await project.orderonce('init');
  expect(project.readFiles()).toEqual({
    ...before,
    [SHOP]: expect.stringContaining('model Order {'),
    ...Object.fromEntries(
      SHIPPED_MIGRATIONS.filter((name) => name.includes('_shop')).map((name) => [
        `prisma/migrations/29990101000001_${name}/migration.sql`,
        expect.stringContaining('"Order'),
      ]),
    ),
  });
  expect(before).not.toHaveProperty([SHOP]);
});

describe('a second run', () => {
  let initialFiles: Record<string, string>;
  beforeAll(async () => {
    const project = createProject();
    await project.orderonce('init');
    initialFiles = project.readFiles();
  });

  async function expectNoChange(project: Project) {
    const before = project.readFiles();
    const { code, stdout } = await project.orderonce('init', '--json');
    expect(code).toBe(0);
    expect(project.readFiles()).toEqual(before);
    return JSON.parse(stdout).files.map(({ action }: { action: string }) => action);
  }

  test('treats a checkout with CRLF and byte order marks as unedited', async () => {
    const saved = Object.entries(initialFiles).map(([path, text]) => [
      path,
      `\uFEFF${text.replaceAll('\n', '\r\n')}`,
    ]);
    expect(await expectNoChange(createProject(Object.fromEntries(saved)))).toEqual(
      Array(2 + SHIPPED_MIGRATIONS.length).fill('unchanged'),
    );
  });

  test('keeps edited models and migrations', async () => {
    const project = createProject(initialFiles);
    project.write(SHOP, initialFiles[SHOP]!.replace('model Order {', 'model Order {\n  giftNote String?'));
    project.write(`prisma/migrations/${project.listMigrations()[0]}/migration.sql`, '-- edited');
    expect(await expectNoChange(project)).toEqual([
      'unchanged',
      'kept',
      ...Array(SHIPPED_MIGRATIONS.length).fill('unchanged'),
    ]);
  });

  test('finds models that were moved into a single-file schema', async () => {
    const models = (initialFiles[ONCE]! + initialFiles[SHOP]).replace(/^\/\/ .*/gm, '');
    const project = createProject({
      ...initialFiles,
      'prisma.config.ts': createConfig('prisma/schema.prisma'),
      'prisma/schema.prisma': createSchema('postgresql', models),
      [ONCE]: undefined,
      [SHOP]: undefined,
    });
    expect(await expectNoChange(project)).toEqual([
      'kept',
      'kept',
      ...Array(SHIPPED_MIGRATIONS.length).fill('unchanged'),
    ]);
  });

  test('does not add migrations again after the history was squashed', async () => {
    const project = createProject(initialFiles);
    const scripts = project
      .listMigrations()
      .map((name) => project.read(`prisma/migrations/${name}/migration.sql`));
    for (const name of project.listMigrations()) project.remove(`prisma/migrations/${name}`);
    project.write('prisma/migrations/0_squashed/migration.sql', scripts.join('\n'));
    expect(await expectNoChange(project)).toEqual([
      'unchanged',
      'unchanged',
      ...Array(SHIPPED_MIGRATIONS.length).fill('kept'),
    ]);
  });

  test("replaces an earlier release's models only where they are unedited", async () => {
    function toEarlierRelease(text: string) {
      const [header, ...rest] = text.replace(/.*@@index.*\n|model OutboxMessage {[^}]*}/g, '').split('\n');
      const hash = createHash('sha256').update(rest.join('').replace(/\s/g, '')).digest('hex');
      return [header!.replace(/\w+$/, hash.slice(0, 16)), ...rest].join('\n');
    }
    const edited = `${toEarlierRelease(initialFiles[SHOP]!)}// A comment by the user.\n`;
    const project = createProject({
      ...initialFiles,
      [ONCE]: toEarlierRelease(initialFiles[ONCE]!),
      [SHOP]: edited,
    });
    const { stdout } = await project.orderonce('init');
    expect(project.readFiles()).toEqual({ ...initialFiles, [SHOP]: edited });
    expect(stdout).toMatch(/kept +prisma\/orderonce-shop.prisma \(edited\)/);
  });
});

describe('a project with edited models of 0.1.0', () => {
  const FILE = 'prisma/schema.prisma';
  const readReleasedFile = (path: string) =>
    fs.readFileSync(join(checkOutRelease(), 'prisma/postgresql', path), 'utf8');
  const addPrefix = (text: string) => text.replace(/\b(?=(Product|Stock|Order)\w*\b)/g, 'Shop');

  /** A single-file schema that has orderonce's models with a prefix, after `edit` is applied to them. */
  function createEditedProject(edit: (models: string) => string) {
    const models = edit(readReleasedFile('once.prisma') + addPrefix(readReleasedFile('shop.prisma')));
    const [once, shop] = ['0001_orderonce_once', '0002_orderonce_shop'].map(
      (name) => `migrations/${name}/migration.sql`,
    );
    return createProject({
      'prisma.config.ts': createConfig(FILE),
      [FILE]: createSchema('postgresql', models + createModel('Order')).replaceAll('\n', '\r\n'),
      [`prisma/${once}`]: readReleasedFile(once!),
      [`prisma/${shop}`]: addPrefix(readReleasedFile(shop!)),
    });
  }

  test('gets the new models and fields under its prefix, and keeps every line except the extended primary key', async () => {
    const project = createEditedProject((models) =>
      models
        .replace('model ShopOrderLine {', '$&\n  gift String @default("}") // é }')
        .replace('@@id([orderId, sku])', '@@id([orderId, sku], name: "line") // (edited)'),
    );
    const before = project.read(FILE).split('\r\n');
    expect(await project.runOrThrow('orderonce init')).toContain('ShopOrder.number');
    const after = project.read(FILE).split('\r\n');
    expect(before.filter((line) => !after.includes(line))).toEqual([
      '  @@id([orderId, sku], name: "line") // (edited)',
    ]);
    expect(after).toEqual(
      expect.arrayContaining([
        'model ShopOrderAnswer {',
        '  @@id([orderId, sku, key], name: "line") // (edited)',
        '  @@index([state, scope])',
      ]),
    );
    expect(after.join('')).not.toContain('\n');
    const added = project.read(`prisma/migrations/${project.listMigrations()[2]}/migration.sql`);
    expect(added).toContain('"ShopOrderAnswer"');
    expect(added).not.toMatch(/"(Order|Product|Stock)/);
    expect(await project.runOrThrow('orderonce init')).toContain('nothing new');
  });

  test.each([
    ['field ShopOrder.number', (models: string) => models.replace('model ShopOrder {', '$&\n  number Int?')],
    [
      'field ShopProduct.stockPolicy',
      (models: string) => models.replace('model ShopProduct {', '$&\n  stockPolicy Int?'),
    ],
    [
      'field ShopOrder.own',
      (models: string) => models.replace('model ShopOrder {', '$&\n  own Int? @map("number")'),
    ],
    [
      'model Review',
      (models: string) =>
        models.replace('model ShopOrderLine {', '$&\n  reviews Review[]') +
        createModel(
          'Review',
          'orderId String @db.Uuid\n  sku String\n  line ShopOrderLine @relation(fields: [orderId, sku], references: [orderId, sku])',
        ),
    ],
    ['model ShopOrderAnswer', (models: string) => models + createModel('ShopOrderAnswer')],
  ])('is not modified if its own %s would fail the migration', async (name, edit) => {
    await expectInitError(createEditedProject(edit), `Your ${name} `);
  });
});

describe('a schema that conflicts with the shipped models', () => {
  test('has each conflict reported, and accepts --only once', async () => {
    const project = createProjectWithModels(
      createModel('Order') +
        createModel('product') +
        createModel('Item', '@@map(name: "OrderLine")') +
        'enum StockLevel {\n LOW\n}',
    );
    await expectInitError(
      project,
      /model Order .*\n.*model product .*\n.*model Item .*"OrderLine".*\n.*enum StockLevel .*\n.*--prefix Shop\n.*--only once/,
    );
    expect(await project.orderonce('init', '--only', 'once')).toMatchObject({ code: 0 });
    expect(await project.prisma('validate')).toMatchObject({ code: 0 });
    await expectInitError(project, 'Your model Order');
  });

  test('a table named order conflicts on MySQL, and not on PostgreSQL', async () => {
    const models = createModel('Purchase', '@@map("order")');
    await expectInitError(createProjectWithModels(models, 'mysql'), 'mapped to "order"');
    expect(await createProjectWithModels(models).orderonce('init')).toMatchObject({ code: 0 });
  });

  test('a name in a comment or a string is no conflict, and a brace in a string hides none', async () => {
    const commentedModels = `// model Order {\n/* model OrderLine { } */\n${createModel('A', 'b String @default("} // model StockLevel {")')}`;
    const { stderr } = await createProjectWithModels(commentedModels + createModel('Product')).orderonce(
      'init',
    );
    expect(stderr.match(/Your model \w+/g)).toEqual(['Your model Product']);
  });

  test("a file of the user's with the name of a shipped file is not overwritten", async () => {
    await expectInitError(createProject({ [SHOP]: createModel('UserModel') }), `${SHOP} exists`);
  });

  test('relationMode "prisma" and other providers are rejected with the reason', async () => {
    await expectInitError(
      createProjectWithModels('', 'mysql', 'relationMode = "prisma"'),
      'needs foreign keys',
    );
    await expectInitError(
      createProjectWithModels('', 'sqlite'),
      'is sqlite. orderonce supports postgresql, mysql, sqlserver',
    );
  });
});

test('with several database schemas, the shipped models get @@schema', async () => {
  const project = createProjectWithModels(
    createModel('User', '@@schema("auth")'),
    'postgresql',
    'schemas = ["auth", "public"]',
  );
  expect(await project.orderonce('init')).toMatchObject({ code: 0 });
  expect(await project.prisma('validate')).toMatchObject({ code: 0 });
  await expectInitError(createProjectWithModels('', 'postgresql', 'schemas = ["auth"]'), 'Add it to schemas');
});

test('--config finds a project in another directory, and what the config logs stays out of the JSON', async () => {
  const project = createProject({
    'my db/prisma.config.ts': `console.log('hello'); export default { schema: 'models' };`,
    'my db/models/base.prisma': createSchema('mysql'),
  });
  const { stdout } = await project.orderonce('init', '--json', '--config', 'my db/prisma.config.ts');
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, provider: 'mysql' });
  expect(project.read('my db/models/migrations/migration_lock.toml')).toContain('mysql');
});

test('a missing schema or a broken config is reported, with exit code 3', async () => {
  const empty = createProject(NO_DEFAULT_FILES);
  expect(await empty.orderonce('init')).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('prisma init'),
  });
  const broken = createProject({ 'prisma.config.ts': `throw new Error('no secrets here');` });
  expect(await broken.orderonce('init')).toMatchObject({
    code: 3,
    stderr: 'Cannot load prisma.config.ts: no secrets here\n',
  });
});

describe('a schema that is one file', () => {
  const FILE = 'prisma/schema.prisma';
  const createSingleFileProject = (text: string | Buffer) =>
    createProject({ 'prisma.config.ts': createConfig(FILE), [FILE]: text });

  test("keeps the user's bytes and line endings", async () => {
    const userBytes = Buffer.from(
      `${createSchema('postgresql', createModel('A'))}// café`.replaceAll('\n', '\r\n'),
      'latin1',
    );
    const project = createSingleFileProject(userBytes);
    await project.runOrThrow('orderonce init');
    expect(fs.readFileSync(join(project.directory, FILE)).subarray(0, userBytes.length)).toEqual(userBytes);
    expect(project.read(FILE)).toContain('\r\nmodel StockMovement {\r\n');
    expect(project.read(FILE)).not.toMatch(/[^\r]\n/);
  });

  test('has an unedited shipped section updated, and an edited one and what follows it kept', async () => {
    const project = createSingleFileProject(createSchema('postgresql'));
    await project.runOrThrow('orderonce init');
    const latest =
      project.read(FILE).replace('model Order {', 'model Order {\n  giftNote String?') + createModel('Later');
    const earlier = latest.replace(/(?<=unedited: )\w+([^]*?)(?=\/\/ The end)/, (_, models: string) => {
      const modelsWithoutIndexes = models.replace(/.*@@index.*\n/g, '');
      return (
        createHash('sha256').update(modelsWithoutIndexes.replace(/\s/g, '')).digest('hex').slice(0, 16) +
        modelsWithoutIndexes
      );
    });
    expect(earlier).not.toBe(latest);
    project.write(FILE, earlier);
    expect(await project.runOrThrow('orderonce init')).toMatch(/^updated .*\nkept .*\(edited\)/);
    expect(project.read(FILE)).toBe(latest);
  });

  test('is not modified if Prisma rejects it, with or without the shipped models', async () => {
    await expectInitError(
      createSingleFileProject(createSchema('postgresql', createModel('A', 'b Nothing'))),
      /as it is[^]*Nothing was changed/,
    );
    const sameKey = 'model A {\n  id Int @id(map: "Order_pkey")\n}';
    await expectInitError(
      createSingleFileProject(createSchema('postgresql', sameKey)),
      /with orderonce's models[^]*Order_pkey/,
    );
  });

  test('is restored if a migration cannot be written', async () => {
    const project = createSingleFileProject(createSchema('postgresql'));
    fs.symlinkSync('nowhere/at/all', join(project.directory, 'prisma/migrations'));
    expect(await project.orderonce('init')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('mkdir'),
    });
    expect(project.read(FILE)).toBe(createSchema('postgresql'));
  });
});

describe('a prefix', () => {
  const LONGEST = 'Abcdefghij0123456789';

  test.each(['postgresql', 'mysql', 'sqlserver'])(
    "is added to each of the shop's names on %s, within 63 characters, and to no other name",
    async (provider) => {
      const [plain, prefixed] = [
        createProjectWithModels('', provider),
        createProjectWithModels('', provider),
      ];
      await plain.runOrThrow('orderonce init');
      await prefixed.runOrThrow(`orderonce init --prefix ${LONGEST}`);
      const readAllText = (project: Project) =>
        Object.values(project.readFiles())
          .join('')
          .replace(/unedited: \w+/g, '');
      const text = readAllText(prefixed);
      expect(text.replaceAll(LONGEST, '')).toBe(readAllText(plain));
      expect(text).not.toMatch(
        /\b(Product|Stock|Order)|\w(IdempotencyRecord|OutboxMessage)|\b[A-Za-z_]\w{63}/,
      );
      expect(text).toContain(`${LONGEST}Order_status_check`);
      expect(text).toContain(`${LONGEST}StockLevel_sku_fkey`);
    },
  );

  test('is detected by a later run, and cannot change while the models or the migration exist', async () => {
    const project = createProject();
    await project.runOrThrow('orderonce init --prefix Shop');
    const before = project.readFiles();
    await project.runOrThrow('orderonce init');
    expect(project.readFiles()).toEqual(before);
    await expectInitError(project, 'with the prefix Shop', '--prefix', 'Store');
    project.remove(SHOP);
    await expectInitError(project, 'with the prefix Shop', '--prefix', 'Store');
  });

  test('cannot be added to a shop that has none, or conflict with a table', async () => {
    const project = createProject();
    await project.runOrThrow('orderonce init');
    await expectInitError(project, 'with no prefix', '--prefix', 'Shop');
    await expectInitError(
      createProjectWithModels(createModel('A', '@@map("ShopOrder")')),
      '--prefix Store',
      '--prefix',
      'Shop',
    );
  });
});

test('a workspace with two schemas is a usage error that lists both', async () => {
  const project = createProject({
    ...NO_DEFAULT_FILES,
    'package.json': '{ "workspaces": ["packages/*"] }',
    'packages/a/package.json': '{}',
    'packages/a/schema.prisma': createSchema('mysql'),
    'packages/b/package.json': '{}',
    'packages/b/prisma/schema.prisma': createSchema('mysql'),
  });
  expect(await project.orderonce('init')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('packages/a, packages/b'),
  });
});

test('beside prisma@8, the Prisma 7 that @prisma/prisma7 holds is used, with its own config', async () => {
  const project = createProject(
    {
      'prisma.config.ts': `throw new Error('This one is for Prisma 8.');`,
      'prisma7.config.ts': `export default { schema: 'prisma/schema.prisma' };`,
      'node_modules/prisma/package.json': '{ "version": "8.0.1" }',
    },
    { host: 'node_modules/@prisma/prisma7' },
  );
  project.write('node_modules/@prisma/prisma7/package.json', '{}');
  expect(await project.runOrThrow('orderonce init')).toContain('npx prisma7 migrate deploy');
});

test.each([6, 7])(
  'on Prisma %i init needs no URL, and the other commands name the variable',
  async (prisma) => {
    const strict = `import { env } from 'prisma/config';
    export default { schema: 'prisma', datasource: { url: env('SHOP_URL') } };`;
    const files =
      prisma === 7
        ? { 'prisma.config.ts': undefined, 'prisma.config.mjs': strict }
        : { ...NO_DEFAULT_FILES, 'schema.prisma': createSchema('mysql', '', 'url = env("SHOP_URL")') };
    const project = createProject(files, { prisma });
    await project.runOrThrow('orderonce init');
    expect(await project.orderonce('audit')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('SHOP_URL'),
    });
  },
);
