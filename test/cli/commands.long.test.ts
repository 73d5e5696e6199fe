import { runSql } from '../support/create-database';
import { embedded, provider, schema as namespace, useDatabase } from '../support/database';
import { NO_DEFAULT_FILES, createProject, createSchema, createPrisma6Schema } from './project';
import { runPortableSql } from './tables';

const db = useDatabase({ migrate: false });
const project = createProject({ 'prisma/schema.prisma': createSchema(provider) });
const ID = '0b9f4c1e-7a52-4d1b-9c33-5e8f2a6d7b10';
const DAY_MS = 86_400_000;

beforeAll(() => project.write('.env', `DATABASE_URL="${db.url}${namespace ? `?schema=${namespace}` : ''}"`));

async function runJson(...args: string[]) {
  const { code, stdout } = await project.orderonce(...args, '--json');
  return { code, ...JSON.parse(stdout) };
}

async function expectNoDrift() {
  expect(await project.prisma('migrate', 'deploy')).toMatchObject({ code: 0 });
  const diff = await project.prisma('migrate', 'diff', '--from-config-datasource', '--to-schema', 'prisma');
  expect(diff.stdout).toContain('No difference detected');
}

// These tests share one project and database, and depend on their order.

test('before the tables exist, a command prints how to create them', async () => {
  expect(await runJson('show', ID)).toEqual({
    code: 3,
    ok: false,
    error: expect.stringContaining('orderonce init'),
  });
});

test('init --only once deploys with no drift', async () => {
  await project.orderonce('init', '--only', 'once');
  await expectNoDrift();
});

test("show needs none of the shop's tables, and audit reports that they are missing", async () => {
  await db.once().run({ operation: 'signup', input: null, requestId: 'first' }, (context) => {
    context.enqueue('email', { to: 'ana' });
    return { welcome: true };
  });
  expect(await runJson('show', 'first')).toMatchObject({
    code: 0,
    records: [{ operation: 'signup', applied: true, outcome: { welcome: true } }],
    messages: [{ topic: 'email', payload: { to: 'ana' }, state: 'pending' }],
  });
  expect(await runJson('audit')).toMatchObject({
    code: 3,
    error: expect.stringContaining("lacks the shop's"),
  });
});

test('adding the shop later deploys with no drift', async () => {
  await project.orderonce('init');
  await expectNoDrift();
});

test('show finds a pasted id in every scope, with its order and movement, and escapes control characters', async () => {
  const shop = db.shop();
  await shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 8900, currency: 'USD' });
  await shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 10 }] });
  const placeOrder = (quantity: number, scope: string) =>
    shop.placeOrder(
      { customer: { id: scope, name: 'A\u009b2Jna' }, lines: [{ sku: 'MUG', quantity }] },
      { requestId: ID, scope },
    );
  await placeOrder(2, 'ana');
  await placeOrder(50, 'bo');

  const { code, stdout } = await project.orderonce('show', ` ${ID.toUpperCase()} `);
  expect(code).toBe(0);
  expect(stdout).toContain('shop.placeOrder in scope ana: applied');
  expect(stdout).toContain('shop.placeOrder in scope bo: refused');
  expect(stdout).toContain(`${(await db.prisma.order.findFirstOrThrow()).id}: now placed`);
  expect(stdout).toContain('2 x MUG at 8900');
  expect(stdout).toContain('order: -2 MUG at main, leaving 8 on hand');
  expect(stdout).toContain('A\\u009b2Jna');
  expect(await runJson('show', ID, '--scope', 'cy')).toMatchObject({ code: 1, records: [], orders: [] });
});

test('prune deletes the results before the cutoff, and keeps their ids', async () => {
  const setRecordAge = (scope: string, days: number) =>
    db.prisma.idempotencyRecord.updateMany({
      where: { scope },
      data: { createdAt: new Date(Date.now() - days * DAY_MS) },
    });
  await setRecordAge('ana', 30.1);
  await setRecordAge('bo', 29.9);
  expect(await runJson('prune', '--older-than', '30d')).toMatchObject({ code: 0, records: 1, messages: 0 });
  expect(await db.prisma.idempotencyRecord.findMany({ where: { state: 'pruned' } })).toMatchObject([
    { requestId: ID, scope: 'ana', outcome: null },
  ]);
});

test('on Prisma 6 the commands need no adapter, and expand variables in .env', async () => {
  // The embedded database has one session, so Prisma 6 must not name its statements.
  const query = `schema=${namespace ?? 'public'}&pgbouncer=${embedded}`;
  const env = `SERVER=${db.url}\nDATABASE_URL="\${SERVER}${provider === 'postgresql' ? `?${query}` : ''}"`;
  const prisma6Project = createProject(
    { ...NO_DEFAULT_FILES, 'schema.prisma': createPrisma6Schema(provider), '.env': env },
    { prisma: 6 },
  );
  await prisma6Project.runOrThrow('orderonce init');
  expect(await prisma6Project.runOrThrow(`orderonce show ${ID}`)).toContain('2 x MUG at 8900');
  expect(await prisma6Project.runOrThrow('orderonce prune --older-than 29d')).toContain(
    'Results deleted: 1.',
  );
  expect(await prisma6Project.runOrThrow('orderonce audit')).toContain('Problems: none');
});

test('the commands follow @@map and @map names', async () => {
  const once = 'prisma/orderonce-once.prisma';
  const renamed = createProject(project.readFiles());
  renamed.write(
    once,
    renamed
      .read(once)
      .replace('model OutboxMessage {', '$&\n  @@map("messages")')
      .replace(/ {2}topic .*/, '$& @map("message_topic")'),
  );
  const qualifier = namespace ? `${namespace}.` : '';
  const renameTable = (from: string, to: string, fromColumn: string, toColumn: string) =>
    provider === 'sqlserver'
      ? runSql(
          db.url,
          `sp_rename '${from}', '${to}'`,
          `sp_rename '${to}.${fromColumn}', '${toColumn}', 'COLUMN'`,
        )
      : runPortableSql(
          db.url,
          `ALTER TABLE ${qualifier}"${from}" RENAME TO "${to}"`,
          `ALTER TABLE ${qualifier}"${to}" RENAME COLUMN ${fromColumn} TO ${toColumn}`,
        );
  await renameTable('OutboxMessage', 'messages', 'topic', 'message_topic');
  try {
    expect(await renamed.runOrThrow('orderonce show first')).toContain('signup: applied');
  } finally {
    await renameTable('messages', 'OutboxMessage', 'message_topic', 'topic');
  }
});

test('audit passes a consistent shop, and fails on a wrong count and a missing constraint', async () => {
  expect(await runJson('audit')).toMatchObject({ code: 0, ok: true, problems: [] });
  await db.prisma.stockLevel.updateMany({ data: { onHand: 7 } });
  const sql = `ALTER TABLE ${namespace ? `${namespace}.` : ''}"Product" DROP CONSTRAINT "Product_price_check"`;
  await runSql(db.url, provider === 'mysql' ? sql.replaceAll('"', '`') : sql);
  const { code, stdout } = await project.orderonce('audit');
  expect(code).toBe(1);
  expect(stdout).toContain('missing_constraint: The constraint Product_price_check is missing.');
  expect(stdout).toContain('on_hand_mismatch: MUG at main has 7 on hand, but its movements sum to 8.');
});
