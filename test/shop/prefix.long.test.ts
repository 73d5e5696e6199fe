// An application that has its own Order and Product models, and has added columns to the shop's models.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { createOnce, createShop } from '../../src';
import {
  NO_DEFAULT_FILES,
  createConfig,
  createProject,
  createSchema,
  createPrisma6Schema,
} from '../cli/project';
import { loadBlock } from '../docs/load-block';
import { createStockCalls, createLine } from '../stock/items';
import { createAdapter } from '../support/create-client';
import { embedded, provider, serverTest, store, useDatabase } from '../support/database';
import { prisma6 } from '../support/environment';

const db = useDatabase({ migrate: false });
const isPostgresql = provider === 'postgresql';
const SCHEMA_PATH = 'prisma/schema.prisma';

const NATIVE_TYPES = {
  postgresql: { id: 'Uuid', stock: 'SmallInt', changedAt: 'Timestamptz(3)' },
  mysql: { id: 'Char(36)', stock: 'UnsignedTinyInt', changedAt: 'Timestamp(3)' },
  sqlserver: { id: 'Char(36)', stock: 'TinyInt', changedAt: 'DateTime2' },
}[provider];

const APPLICATION_MODELS = `
model User {
  id     Int         @id @default(autoincrement())
  orders ShopOrder[]
}
model Product {
  id        String   @id @default(uuid()) @db.${NATIVE_TYPES.id} // not @updatedAt
  name      String   @default("@unique }")
  code      String   @unique @default(nanoid(10)) @db.Char(10)
  stock     Int      @db.${NATIVE_TYPES.stock}
  changedAt DateTime @updatedAt @db.${NATIVE_TYPES.changedAt}
}
model Order {
  id    Int     @id @default(autoincrement())
  total Decimal
}`;

const ADDED_FIELDS = {
  ShopOrder:
    'userId Int?\n user User? @relation(fields: [userId], references: [id])\n channel String @default("web")',
  ShopProduct: 'publicId String @unique @default(cuid())\n updatedAt DateTime @updatedAt',
};

let prisma;

beforeAll(async () => {
  if (embedded) return;
  const initialModels = APPLICATION_MODELS.replace(/^.*ShopOrder.*$/m, '');
  const text = prisma6
    ? createPrisma6Schema(provider, initialModels, '../generated/prisma')
    : createSchema(provider, initialModels);
  const files = {
    ...(prisma6 ? NO_DEFAULT_FILES : { 'prisma.config.ts': createConfig(SCHEMA_PATH) }),
    [SCHEMA_PATH]: text,
    '.env': `DATABASE_URL=${db.url}`,
  };
  const project = createProject(files, { prisma: prisma6 ? 6 : 7 });
  const initOutput = await project.runOrThrow('orderonce init --prefix Shop');
  let editedSchema = project.read(SCHEMA_PATH).replace(initialModels, APPLICATION_MODELS);
  for (const [name, fields] of Object.entries(ADDED_FIELDS))
    editedSchema = editedSchema.replace(`model ${name} {`, `$&\n${fields}`);
  project.write(SCHEMA_PATH, editedSchema.replace('provider = "prisma-client"', '$&\nmoduleFormat = "cjs"'));
  // On SQL Server the tables exist before the push, which then warns about the added unique column.
  await project.runPrintedCommands(initOutput.replace('npx prisma db push', '$& --accept-data-loss'));

  const { PrismaClient } = require(join(project.directory, 'generated/prisma/client'));
  prisma = new PrismaClient(prisma6 ? { datasourceUrl: db.url } : { adapter: createAdapter(db.url, {}) });
}, 240_000);

afterEach(() => prisma?.$disconnect());

const createProductInput = (sku) => ({ sku, name: 'Mug', priceMinor: 500, currency: 'USD' });

async function createStockedShop(sku: string) {
  const shop = createShop<any>({ prisma, provider, store, prefix: 'Shop' });
  expect(await shop.saveProduct(createProductInput(sku))).toMatchObject({ ok: true });
  expect(await shop.receiveStock({ lines: [{ sku, quantity: 10 }] })).toMatchObject({ ok: true });
  return { shop, lines: [{ sku, quantity: 1 }] };
}

serverTest('a shop created without the prefix throws schema_mismatch, and writes no row', async () => {
  const shop = createShop({ prisma, provider, store });
  const expectedError = { code: 'schema_mismatch', message: expect.stringContaining("prefix: 'Shop'") };
  await expect(shop.saveProduct(createProductInput('MUG'))).rejects.toMatchObject(expectedError);
  await expect(shop.listOrders()).rejects.toMatchObject(expectedError);
  await expect(shop.audit()).rejects.toMatchObject(expectedError);
  for (const model of ['product', 'order', 'shopProduct', 'idempotencyRecord'])
    expect(await prisma[model].count()).toBe(0);
});

serverTest(
  "commands, queries and audit use the prefixed tables, and do not change the application's",
  async () => {
    const applicationOrder = await prisma.order.create({ data: { total: 7 } });
    const { shop, lines } = await createStockedShop('MUG');
    const placed: any = await shop.placeOrder({ customer: { id: 'c' }, lines });
    expect((await shop.listOrders({ customerId: 'c' })).items).toEqual([placed.value]);
    expect(await shop.audit()).toMatchObject({ problems: [] });
    expect(await prisma.shopStockLevel.findMany({ where: { sku: 'MUG' } })).toMatchObject([{ onHand: 9 }]);
    expect(await prisma.order.findMany()).toEqual([applicationOrder]);
  },
);

serverTest(
  'added columns get their defaults, and keep their values when the shop changes the row',
  async () => {
    const { shop, lines } = await createStockedShop('CUP');
    const where = { sku: 'CUP' };
    const { publicId } = await prisma.shopProduct.update({ where, data: { updatedAt: new Date(0) } });
    expect(publicId).toMatch(/^c\w{20,}$/);
    await shop.saveProduct({ ...createProductInput('CUP'), name: 'Cup' });
    const saved = await prisma.shopProduct.findUnique({ where });
    expect(saved).toMatchObject({ name: 'Cup', publicId });
    expect(saved.updatedAt.getTime()).toBeGreaterThan(0);

    const { id } = ((await shop.placeOrder({ customer: { id: 'd' }, lines })) as any).value;
    expect(await prisma.shopOrder.findUnique({ where: { id } })).toMatchObject({
      userId: null,
      channel: 'web',
    });
    const user = await prisma.user.create({ data: {} });
    await prisma.shopOrder.update({ where: { id }, data: { userId: user.id, channel: 'phone' } });
    await shop.cancelOrder({ orderId: id });
    expect(await prisma.user.findUnique({ where: user }).orders()).toMatchObject([
      { id, status: 'cancelled', channel: 'phone' },
    ]);
  },
);

serverTest('the guide\'s "my orders" returns only the orders of each user', async () => {
  const { lines } = await createStockedShop('POT');
  const { order, myOrders } = loadBlock('docs/guides/existing-app.md', 'lib/my-orders.ts', {
    '@/lib/prisma': { prisma: createOnce({ prisma, provider }).prisma },
    orderonce: { createShop: (options) => createShop({ ...options, provider }) },
  });
  for (const user of [await prisma.user.create({ data: {} }), await prisma.user.create({ data: {} })]) {
    const placed = await order(user, lines, 'the same id');
    expect(await myOrders(user)).toEqual({ items: [placed.value], nextCursor: null });
  }
});

serverTest.each([undefined, 'portable'] as const)(
  "createStock works on the application's Product, with a UUID key and native types (store %s)",
  async (storeName) => {
    const { take, put } = createStockCalls(
      createShop({ prisma, provider, store: storeName, prefix: 'Shop' }).once,
      {
        model: 'product',
      },
    );
    const data = { id: `a${randomUUID().slice(1)}`, stock: 3, changedAt: new Date('2020-01-01') };
    const { id } = await prisma.product.create({ data });
    const upperCaseKey = { id: id.toUpperCase() };
    const startTime = Date.now();
    expect((await take([createLine(data), createLine(upperCaseKey)])).value).toEqual([
      { id, quantity: 2, left: 1 },
    ]);
    expect((await take([createLine(upperCaseKey)])).value).toEqual([{ id, quantity: 1, left: 0 }]);
    expect((await take([createLine(upperCaseKey)])).error.code).toBe('insufficient_stock');
    expect((await put([createLine(data, 40_000)])).error.limit).toBe(isPostgresql ? 32_767 : 255);
    expect((await take([createLine({ id: `${id}0` })])).error.code).toBe('invalid_input');
    const { changedAt } = await prisma.product.findUnique({ where: { id } });
    expect(changedAt.getTime()).toBeGreaterThanOrEqual(startTime);
    expect(changedAt.getTime()).toBeLessThanOrEqual(Date.now());
  },
);

serverTest.each([false, true])(
  'createStock returns a padded key as Prisma does (extended: %p)',
  async (isExtended) => {
    const client = isExtended
      ? prisma.$extends({ query: { $allOperations: ({ args, query }) => query(args) } })
      : prisma;
    const { take } = createStockCalls(createOnce({ prisma: client, provider }), {
      model: 'product',
      key: 'code',
    });
    const id = `M${isExtended}`;
    const { code } = await prisma.product.create({ data: { code: id, stock: 3 } });
    expect((await take([createLine({ id })])).value).toEqual([{ id: code, quantity: 1, left: 2 }]);
    expect((await take([createLine({ id }), createLine({ id: code })])).value).toEqual([
      { id: code, quantity: 2, left: 0 },
    ]);
  },
);
