// No SQL Server runs here: these tests check the files that init writes and the commands that it prints.
import {
  createConfig,
  createModel,
  createPrisma6Schema,
  createProject,
  createSchema,
  NO_DEFAULT_FILES,
  SHIPPED_MIGRATIONS,
  type Project,
} from './project';

const SCHEMA = 'prisma/schema.prisma';
const createEnv = (parameters: string) => `DATABASE_URL="sqlserver://127.0.0.1:1;user=sa;${parameters}"`;

const createSqlServerProject = (models = '', files = {}) =>
  createProject({
    'prisma.config.ts': createConfig(SCHEMA),
    [SCHEMA]: createSchema('sqlserver', models),
    ...files,
  });

const readMigrations = (project: Project) =>
  project
    .listMigrations()
    .map((name) => project.read(`prisma/migrations/${name}/migration.sql`))
    .join('');

test("the migrations name the URL's schema, and look each index up on its own table", async () => {
  const project = createSqlServerProject('', { '.env': createEnv('Schema=sales;password={a;schema=b}') });
  await project.runOrThrow('orderonce init --only once');
  // A later run has no URL, and follows the existing tables.
  project.remove('.env');
  expect(await project.runOrThrow('orderonce init')).toContain('npx prisma migrate deploy');
  const sql = readMigrations(project);
  expect(sql).toContain('CREATE TABLE [sales].[Order]');
  expect(sql).not.toContain('dbo');
  const lookups = sql.match(/FROM sys\.indexes.*/g)!;
  expect(lookups.length).toBeGreaterThan(1);
  for (const lookup of lookups) {
    expect(lookup).toMatch(/name = '(\w+?)_\w+' AND object_id = OBJECT_ID\('\[sales\]\.\[\1\]'\)/);
  }
  await project.runOrThrow('prisma validate');
});

test.each([6, 7])(
  'on Prisma %i a db push project gets a command to execute each migration, in order',
  async (prisma) => {
    const files = { '.env': createEnv('connectTimeout=1') };
    const project =
      prisma === 6
        ? createProject(
            {
              ...NO_DEFAULT_FILES,
              ...files,
              [SCHEMA]: createPrisma6Schema('sqlserver', createModel('User')),
            },
            { prisma },
          )
        : createSqlServerProject(createModel('User'), files);
    const listCommands = async (command: string) =>
      (await project.runOrThrow(command)).match(/(?<=^ {2}npx ).*/gm)!;
    const commands = await listCommands('orderonce init --only once');
    const matchCommands = (part: string) => [
      ...SHIPPED_MIGRATIONS.filter((name) => name.includes(part)).map((name) =>
        expect.stringMatching(`^prisma db execute --file prisma/migrations/\\d+_${name}/migration.sql`),
      ),
      'prisma db push',
      'prisma generate',
    ];
    expect(commands).toEqual(matchCommands('_orderonce_once'));
    // Prisma accepts the arguments, and fails only to connect.
    expect((await project.prisma(...commands[0]!.split(' ').slice(1))).stderr).toContain('P1001');
    expect(await listCommands('orderonce init')).toEqual(matchCommands('_orderonce_shop'));
  },
);

test("a relation to an order gets the key's collation, and a wrong length is reported", async () => {
  const project = createSqlServerProject();
  await project.runOrThrow('orderonce init');
  const original = project.read(SCHEMA);
  project.write('original.prisma', original);
  const migration = 'prisma/migrations/29990101000000_parcels/migration.sql';
  async function addParcel(nativeType: string) {
    const fields = `orderId String ${nativeType}\n  order Order @relation(fields: [orderId], references: [id])\n  @@index([orderId])`;
    project.write(
      SCHEMA,
      original.replace('model Order {', '$&\n  parcels Parcel[]') + createModel('Parcel', fields),
    );
    const diff = `prisma migrate diff --from-schema original.prisma --to-schema ${SCHEMA} --script`;
    project.write(migration, await project.runOrThrow(diff));
  }
  project.write('.env', createEnv(''));

  await addParcel('');
  expect(await project.orderonce('init')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Parcel\.orderId is NVARCHAR\(1000\).*@db\.NVarChar\(36\)/),
  });

  await addParcel('@db.NVarChar(36)');
  const generated = project.read(migration);
  await project.runOrThrow('orderonce init');
  expect(project.read(migration)).toBe(
    generated.replace('NVARCHAR(36)', '$& COLLATE Latin1_General_100_BIN2'),
  );
  expect(await project.runOrThrow('orderonce init')).toContain('nothing new');

  // A column from an earlier migration is altered instead.
  const foreignKey = /^ALTER TABLE .*FOREIGN KEY.*/m.exec(generated)![0];
  const later = 'prisma/migrations/29990102000000_relation/migration.sql';
  project.write(migration, generated.replace(foreignKey, ''));
  project.write(later, foreignKey);
  await project.runOrThrow('orderonce init');
  expect(project.read(later)).toBe(
    `ALTER TABLE [dbo].[Parcel] ALTER COLUMN [orderId] NVARCHAR(36) COLLATE Latin1_General_100_BIN2 NOT NULL;\n${foreignKey}`,
  );
});
