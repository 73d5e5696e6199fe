import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { createShop } from '../../src';
import { listMigrations, readPart } from '../../src/cli/schema/parts';
import { findRemainingSql } from '../../src/cli/repair/resume-mysql';
import { createProject, createModel } from '../cli/project';
import { seedOrder, describeTables, runPortableSql } from '../cli/tables';
import { getOutcomeCode, getValue } from '../shop/catalogue';
import { createAdapter } from '../support/create-client';
import { createDatabase, runSql } from '../support/create-database';
import { provider, serverUrl, useDatabase } from '../support/database';
import { checkOutRelease } from './released';

const SHOP_SCHEMA = 'prisma/orderonce-shop.prisma';
const ONCE_SCHEMA = 'prisma/orderonce-once.prisma';
const TABLES = [
  'IdempotencyRecord',
  'OutboxMessage',
  'Product',
  'StockLevel',
  'Order',
  'OrderLine',
  'StockMovement',
];

const createSchema = (output: string) => `generator client {
  provider            = "prisma-client"
  output              = "../${output}"
  moduleFormat        = "cjs"
  importFileExtension = ""
}

datasource db {
  provider = "${provider}"
}
`;

const clients: any[] = [];
afterAll(() => Promise.all(clients.map((createProjectClient) => createProjectClient.$disconnect())));

/** A project on the database at `url`, which the CLI of 0.1.0 has set up. */
function createReleasedProject(url: string) {
  const release = checkOutRelease();
  const project = createProject({
    'prisma/schema.prisma': createSchema('old'),
    '.env': `DATABASE_URL=${url}`,
  });
  const program = ['--require', require.resolve('tsx/cjs'), join(release, 'src/cli/main.ts')];
  execFileSync(process.execPath, [...program, 'init'], { cwd: project.directory });
  function createProjectClient(output: string) {
    const { PrismaClient } = require(join(project.directory, output, 'client'));
    clients.push(new PrismaClient({ adapter: createAdapter(url, { plain: true, size: 3 }) }));
    return clients.at(-1);
  }
  return {
    project,
    oldShop: (options = {}) =>
      require(join(release, 'src')).createShop({ prisma: createProjectClient('old'), provider, ...options }),
    newShop: (): any => createShop({ prisma: createProjectClient('new'), provider }),
  };
}

const customer = { id: 'ana', name: 'Ana Quill', email: 'ana@quill.example' };
const createMugLines = (quantity: number) => [{ sku: 'MUG', quantity }];
const coupon = [{ label: 'Coupon', amountMinor: -1000 }];

/** Stores every kind of result with the released code. Returns each call with its outcome, by request id. */
async function recordCalls(shop) {
  const calls: Record<string, { command: string; input: any; options: any; outcome: any }> = {};
  async function send(requestId: string, command: string, input: object, scope = 'ana') {
    const options = { requestId, scope };
    calls[requestId] = { command, input, options, outcome: await shop[command](input, options) };
    return calls[requestId].outcome.value;
  }
  const placeOrder = async (requestId: string, overrides = {}) =>
    (
      await send(requestId, 'placeOrder', {
        customer,
        lines: createMugLines(4),
        adjustments: coupon,
        metadata: { for: 'Ana Quill' },
        ...overrides,
      })
    ).id;

  await send('save', 'saveProduct', { sku: 'MUG', name: 'Mug', priceMinor: 500, currency: 'USD' });
  await send('withdraw', 'saveProduct', {
    sku: 'OLD',
    name: 'Old',
    priceMinor: 1,
    currency: 'USD',
    active: false,
  });
  await send('receive', 'receiveStock', { lines: createMugLines(100) });
  await send('adjust', 'adjustStock', { sku: 'MUG', delta: -1, reason: 'Dropped' });
  await send('count', 'countStock', { sku: 'MUG', counted: 98, expected: 99 });
  await send('transfer', 'transferStock', { lines: createMugLines(8), from: 'main', to: 'annex' });
  await send('too-many', 'placeOrder', { customer, lines: createMugLines(1000) });

  const open = await placeOrder('open');
  await send('fulfil', 'fulfilOrder', { orderId: open, lines: createMugLines(2) }, 'warehouse');
  await send('cancel', 'cancelOrder', { orderId: open, lines: createMugLines(1) }, 'support');
  await send('return', 'returnOrder', { orderId: open, lines: createMugLines(1), restock: true }, 'support');
  await send('excess', 'cancelOrder', { orderId: open, lines: createMugLines(9) });
  const held = await placeOrder('held', { holdMs: 3_600_000 });
  await send('cancel-held', 'cancelOrder', { orderId: held, lines: createMugLines(1) });
  await send(
    'confirm',
    'confirmOrder',
    { orderId: await placeOrder('paid', { holdMs: 3_600_000 }) },
    'payments',
  );
  await placeOrder('released', { holdMs: 1 });
  while ((await shop.releaseExpired()).released.length === 0);
  await placeOrder('expired', { holdMs: 1 });

  await shop.once.abandon({ operation: 'shop.placeOrder', requestId: 'abandoned' });
  await shop.once.run({ operation: 'greet', requestId: 'run', input: { b: 1, a: 2 } }, ({ enqueue }) => {
    enqueue('email', { to: 7 });
    return { greeted: true };
  });
  return calls;
}

describe('a project of 0.1.0 whose models were edited, after init and migrate deploy', () => {
  const db = useDatabase({ migrate: false });
  let release: ReturnType<typeof createReleasedProject>;
  let calls: Awaited<ReturnType<typeof recordCalls>>;
  let oldShops: any[];
  let shop;
  const getOrderId = (requestId: string) => calls[requestId]!.outcome.value.id;
  const resend = (requestId: string) => {
    const { command, input, options } = calls[requestId]!;
    return shop[command](input, options);
  };
  const readAllRows = () =>
    Promise.all(TABLES.map((table) => runPortableSql(db.url, `SELECT * FROM "${table}" ORDER BY 1, 2`)));

  test('keeps the edits, and has no drift', async () => {
    release = createReleasedProject(db.url);
    const { project } = release;
    const editedModel = 'model Order {\n  // Ours { not theirs }.\n  giftNote String?';
    project.write(SHOP_SCHEMA, project.read(SHOP_SCHEMA).replace('model Order {', editedModel));
    project.write(ONCE_SCHEMA, `${project.read(ONCE_SCHEMA)}// An application comment.\n`);
    const column = {
      postgresql: '"Order" ADD "giftNote" TEXT',
      mysql: '`Order` ADD `giftNote` VARCHAR(191)',
      sqlserver: '[Order] ADD [giftNote] NVARCHAR(1000)',
    }[provider];
    project.write('prisma/migrations/29990101000000_gift/migration.sql', `ALTER TABLE ${column};`);
    await project.runOrThrow('prisma migrate deploy');
    await project.runOrThrow('prisma generate');
    oldShops = [release.oldShop(), release.oldShop({ store: 'portable' })];
    calls = await recordCalls(oldShops[0]);
    await runPortableSql(db.url, `UPDATE "Order" SET "giftNote" = 'Enjoy'`);

    const unmigratedCall = db.shop().placeOrder({ customer, lines: createMugLines(1) });
    await expect(unmigratedCall).rejects.toMatchObject({ code: 'schema_mismatch' });

    project.write('prisma/schema.prisma', createSchema('new'));
    await project.runPrintedCommands(await project.runOrThrow('orderonce init'));
    shop = release.newShop();

    expect(project.read(SHOP_SCHEMA)).toContain(editedModel);
    expect(await runPortableSql(db.url, 'SELECT DISTINCT "giftNote" FROM "Order"')).toEqual([
      { giftNote: 'Enjoy' },
    ]);
    await project.runOrThrow('prisma migrate diff --from-config-datasource --to-schema prisma --exit-code');
    expect(await shop.audit()).toEqual({ ok: true, problems: [] });
  });

  test('replays every old id with every field of its result, and writes nothing', async () => {
    const before = await readAllRows();
    for (const [requestId, { command, options, outcome }] of Object.entries(calls)) {
      const replay = await resend(requestId);
      expect(replay).toMatchObject({ ...outcome, replayed: true });
      const id = { operation: `shop.${command}`, ...options };
      expect([await shop.once.get(id), await shop.once.abandon(id)]).toEqual([replay, replay]);
    }
    const run = await shop.once.run(
      { operation: 'greet', requestId: 'run', input: { a: 2, b: 1 } },
      () => null,
    );
    expect(run).toMatchObject({ replayed: true, value: { greeted: true } });
    expect(getOutcomeCode(await shop.placeOrder(calls.open!.input, { requestId: 'abandoned' }))).toBe(
      'request_abandoned',
    );
    expect(await readAllRows()).toEqual(before);
  });

  test('adds the new fields to old results, with the values that the migration wrote to the rows', async () => {
    expect((await resend('return')).value.order).toEqual(await shop.getOrder(getOrderId('open')));
    expect((await resend('cancel-held')).value.order).toEqual(await shop.getOrder(getOrderId('held')));
    expect((await resend('confirm')).value).toEqual(await shop.getOrder(getOrderId('paid')));
    const { value: placed } = await resend('expired');
    expect((await shop.listOrders({ number: placed.number })).items).toEqual([placed]);

    const change = { lines: [{ sku: 'MUG', key: 'MUG' }], amountMinor: 500 };
    expect((await resend('cancel')).value).toMatchObject({ ...change, refundMinor: 250 });
    expect((await resend('return')).value).toMatchObject({ ...change, refundMinor: 250 });
    expect((await resend('cancel-held')).value).toMatchObject({
      refundMinor: 0,
      order: { payableMinor: 750 },
    });
    expect((await resend('excess')).error.lines).toEqual([
      { sku: 'MUG', key: 'MUG', requested: 9, available: 1 },
    ]);
    expect((await resend('save')).value.stockPolicy).toBe('strict');
    expect((await shop.getOrder(getOrderId('released'))).payableMinor).toBe(0);
  });

  test('lets a process of 0.1.0 read and replay, and rejects its changes to orders without writing', async () => {
    getValue(
      await shop.saveProduct({
        sku: 'PDF',
        name: 'Guide',
        priceMinor: 1,
        currency: 'USD',
        stockPolicy: 'untracked',
      }),
    );
    const before = await readAllRows();
    const attempts = [
      ['placeOrder', { customer, lines: createMugLines(1) }],
      ['confirmOrder', { orderId: getOrderId('held') }],
      ['cancelOrder', { orderId: getOrderId('held'), lines: createMugLines(1) }],
      ['fulfilOrder', { orderId: getOrderId('open') }],
      ['returnOrder', { orderId: getOrderId('open'), lines: createMugLines(1), restock: false }],
      ['receiveStock', { lines: [{ sku: 'PDF', quantity: 1 }] }],
      ['releaseExpired', {}],
    ] as const;
    for (const oldShop of oldShops) {
      for (const [command, input] of attempts) await expect(oldShop[command](input)).rejects.toBeDefined();
      expect(await oldShop.placeOrder(calls.open!.input, calls.open!.options)).toEqual({
        ...calls.open!.outcome,
        replayed: true,
      });
      expect(await oldShop.getOrder(getOrderId('held'))).toMatchObject({ status: 'pending' });
    }
    expect(await readAllRows()).toEqual(before);
    expect(getOutcomeCode(await oldShops[0].once.run({ operation: 'own', input: null }, () => 1))).toBe('ok');
  });

  test('continues open orders, holds and messages', async () => {
    const orderId = getOrderId('open');
    expect(getValue<any>(await shop.cancelOrder({ orderId })).refundMinor).toBe(250);
    expect(
      getValue<any>(await shop.returnOrder({ orderId, lines: createMugLines(1), restock: true })).refundMinor,
    ).toBe(250);
    getValue(await shop.confirmOrder({ orderId: getOrderId('held') }));
    expect(getValue<any>(await shop.cancelOrder({ orderId: getOrderId('held') })).refundMinor).toBe(750);
    getValue(await shop.fulfilOrder({ orderId: getOrderId('paid') }));
    expect((await shop.releaseExpired()).released).toMatchObject([{ id: getOrderId('expired') }]);
    const delivered: unknown[] = [];
    await shop.once.drainOutbox(({ payload }) => void delivered.push(payload), { topics: 'all' });
    expect(delivered).toEqual([{ to: 7 }]);
    expect(await shop.getStock('MUG')).toEqual({ onHand: 86, toShip: 0, onShelf: 86 });
    expect(await shop.audit()).toEqual({ ok: true, problems: [] });
  });

  test('erases a customer from the results that 0.1.0 stored', async () => {
    const findMentions = async () =>
      (await readAllRows()).flat().filter((row) => /quill/i.test(Object.values(row).join()));
    expect((await findMentions()).length).toBeGreaterThan(15);
    expect(await shop.eraseCustomer({ customerId: 'ana' })).toEqual({ orders: 5 });
    expect(await findMentions()).toEqual([]);
    expect(await resend('cancel')).toMatchObject({ replayed: true, value: { refundMinor: 250 } });
  });
});

describe('a project of 0.1.0 that uses db push', () => {
  const [db, migrated] = [useDatabase({ migrate: false }), useDatabase()];

  test('gets the tables of a migrated one from init, repair and db push, with its orders', async () => {
    const { project, oldShop, newShop } = createReleasedProject(db.url);
    // What 0.1.0 advised for such a project.
    for (const name of project.listMigrations()) {
      await runSql(db.url, project.read(`prisma/migrations/${name}/migration.sql`));
    }
    // On SQL Server a db push project keeps the scripts that it has executed.
    if (provider !== 'sqlserver') project.remove('prisma/migrations');
    // As in a project that once tried `migrate dev`.
    await runSql(db.url, 'CREATE TABLE _prisma_migrations (id VARCHAR(36) PRIMARY KEY)');
    await project.runOrThrow('prisma generate');
    const calls = await recordCalls(oldShop());

    project.write('prisma/schema.prisma', createSchema('new') + createModel('User'));
    await project.runPrintedCommands(await project.runOrThrow('orderonce init'));

    expect(await describeTables(db.url)).toEqual(await describeTables(migrated.url));
    const shop = newShop();
    const { value: placed } = await shop.placeOrder(calls.expired!.input, calls.expired!.options);
    expect((await shop.listOrders({ number: placed.number })).items).toEqual([placed]);
    expect(await shop.audit()).toEqual({ ok: true, problems: [] });
  });
});

if (provider === 'mysql') {
  describe('an upgrade that was interrupted', () => {
    const [db, migrated] = [useDatabase({ migrate: false }), useDatabase()];
    const parts = [readPart(provider, 'once'), readPart(provider, 'shop')];
    const [once, shop, upgrade, workflows] = listMigrations(parts).map((migration) => migration.sql);
    const steps = upgrade.split(/(?<=;)\n\n/);
    const joinFirstSteps = (count) => steps.slice(0, count).join('\n\n');

    test('can be finished after any of its statements', async () => {
      const finalStates = new Set<string>();
      for (let count = 1; count <= steps.length; count++) {
        const { url, drop } = await createDatabase(serverUrl, { migrate: false });
        await runSql(url, once, workflows, shop);
        await seedOrder(url, '', true);
        await runSql(url, joinFirstSteps(count));
        const remainder = await findRemainingSql(upgrade, (text): any => runSql(url, text));
        expect(remainder === undefined).toBe(count === steps.length);
        if (remainder) await runSql(url, remainder);
        const rows = await runPortableSql(
          url,
          'SELECT number, fence, scope, "key", tracked FROM "Order", "OrderLine"',
        );
        finalStates.add([...(await describeTables(url)), ...rows.flatMap(Object.values)].join('\n'));
        await drop();
      }
      expect(finalStates.size).toBe(1);
    }, 300_000);

    test('is finished by repair, with its orders and their results', async () => {
      const { project, oldShop, newShop } = createReleasedProject(db.url);
      await project.runOrThrow('prisma migrate deploy');
      await project.runOrThrow('prisma generate');
      await recordCalls(oldShop());
      project.write('prisma/schema.prisma', createSchema('new'));
      await project.runOrThrow('orderonce init');
      await runSql(db.url, joinFirstSteps(steps.findIndex((step) => step.includes('INSERT INTO'))));

      const [, resolve] = /Now run: npx ([^;]*)/.exec(await project.runOrThrow('orderonce repair'))!;
      for (const command of [resolve, 'prisma migrate deploy', 'prisma generate'])
        await project.runOrThrow(command);
      expect(await describeTables(db.url)).toEqual(await describeTables(migrated.url));
      expect(await newShop().audit()).toEqual({ ok: true, problems: [] });
      await newShop().eraseCustomer({ customerId: 'ana' });
      expect(
        await runPortableSql(db.url, `SELECT 1 FROM "IdempotencyRecord" WHERE outcome LIKE '%Quill%'`),
      ).toEqual([]);
    }, 180_000);
  });
}
