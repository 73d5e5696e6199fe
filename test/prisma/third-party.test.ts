// Real third-party extensions and proxies.
import { randomBytes } from 'node:crypto';
import { createStock } from '../../src';
import { getOutcomeCode, createOrderInput, createStockedProduct, getValue } from '../shop/catalogue';
import { useDatabase } from '../support/database';
import { commitWork, createRequest, refuseAfter, useAccounts } from './callbacks';

const describeModel = (name, fields) => ({ name, fields, uniqueFields: [] });
const ID_FIELD = { name: 'id', type: 'Int', isId: true, isUnique: false, isList: false };
const mockDmmf = {
  datamodel: {
    models: [
      describeModel('Booking', [
        ID_FIELD,
        {
          name: 'status',
          type: 'String',
          isId: false,
          isUnique: false,
          isList: false,
          documentation: '@encrypted',
        },
      ]),
    ],
  },
};
// These packages read the DMMF from the default generator's output, which the tests do not have.
jest.mock('@prisma/client', () => ({ Prisma: { dmmf: mockDmmf } }));

const db = useDatabase();
const { writeAccount, listLabels, getName } = useAccounts(db);

test('prisma-extension-soft-delete reads what the callback wrote, and its delete rolls back', async () => {
  const { createSoftDeleteExtension } = require('prisma-extension-soft-delete');
  const config = { field: 'status', createValue: (isDeleted) => (isDeleted ? 'deleted' : 'open') };
  const prisma: any = db
    .connect({ size: 1 })
    .$extends(createSoftDeleteExtension({ models: { Booking: config } }));
  const once = db.once({ prisma });
  let id;
  await commitWork(once, async ({ tx }) => {
    ({ id } = await tx.booking.create({ data: { status: 'open' } }));
    for (const client of [tx, prisma])
      expect(await client.booking.findUnique({ where: { id } })).toEqual({ id, status: 'open' });
  });
  const readStatus = async () => (await db.prisma.booking.findUniqueOrThrow({ where: { id } })).status;
  await refuseAfter(once, ({ tx }) => tx.booking.delete({ where: { id } }));
  await refuseAfter(once, () => prisma.booking.delete({ where: { id } }));
  expect(await readStatus()).toBe('open');
  await commitWork(once, ({ tx }) => tx.booking.delete({ where: { id } }));
  expect(await readStatus()).toBe('deleted');
});

test('prisma-field-encryption encrypts a field written by a callback that returns only the id', async () => {
  const { fieldEncryptionExtension } = require('prisma-field-encryption');
  const encryptionKey = `k1.aesgcm256.${randomBytes(32).toString('base64url')}=`;
  const prisma: any = db.connect().$extends(fieldEncryptionExtension({ encryptionKey, dmmf: mockDmmf }));
  const secret = getName('secret');
  const work = async ({ tx }) => (await tx.booking.create({ data: { status: secret } })).id;
  const id = getValue<any>(await db.once({ prisma }).run(createRequest({ input: { secret } }), work));
  expect(await prisma.booking.findUnique({ where: { id } })).toEqual({ id, status: secret });
  expect(
    JSON.stringify([await db.prisma.booking.findMany(), await db.prisma.idempotencyRecord.findMany()]),
  ).not.toContain(secret);
});

describe("ZenStack's proxy", () => {
  // `enhance()` is generated code that calls `makeProxy` with a handler for the schema's policies.
  function enhance(client, filters) {
    const {
      makeProxy,
      DefaultPrismaProxyHandler,
    } = require('../../node_modules/@zenstackhq/runtime/enhancements/node/proxy');
    class FilteringHandler extends DefaultPrismaProxyHandler {
      async preprocessArgs(action, args) {
        return 'where' in args ? { ...args, where: { AND: [args.where, filters[this.model]] } } : args;
      }
    }
    const modelMeta = {
      models: Object.fromEntries(Object.keys(filters).map((name) => [name, { name, fields: {} }])),
    };
    return makeProxy(
      client,
      modelMeta,
      (prisma, model) => new (FilteringHandler as any)(prisma, model, { modelMeta }),
    );
  }

  test('filters once.prisma and tx, and its writes are part of the request', async () => {
    await writeAccount(db.prisma, 'hidden');
    const once = db.once({
      prisma: enhance(db.connect(), { account: { name: { not: getName('hidden') } } }),
    });
    await refuseAfter(once, async ({ tx }) => {
      await writeAccount(tx, 'a');
      await writeAccount(once.prisma, 'b');
      expect([await listLabels(tx), await listLabels(once.prisma)]).toEqual([
        ['a', 'b'],
        ['a', 'b'],
      ]);
    });
    expect([await listLabels(once.prisma), await listLabels()]).toEqual([[], ['hidden']]);
  });

  test("filters the shop's orders and the application's stock", async () => {
    const unfilteredShop = db.shop();
    const { id: orderId } = getValue(
      await unfilteredShop.placeOrder(createOrderInput(await createStockedProduct(unfilteredShop, 1))),
    );
    const item = await db.prisma.item.create({ data: { serial: 1, stock: 5, tenant: 'other' } });
    const shop = db.shop({
      prisma: enhance(db.connect(), { order: { customerId: 'me' }, item: { tenant: 'me' } }),
    });
    expect([await shop.getOrder(orderId), getOutcomeCode(await shop.cancelOrder({ orderId }))]).toEqual([
      null,
      'order_not_found',
    ]);
    const stock = createStock({ once: shop.once, model: 'item', key: 'id', column: 'stock' });
    await commitWork(shop.once, async (context) =>
      expect(getOutcomeCode(await stock.within(context).take([{ id: item.id, quantity: 1 }]))).toBe(
        'unknown_product',
      ),
    );
  });
});

test('an extension that caches reads cannot make createStock or the shop use a stale row', async () => {
  const cache = new Map();
  const findMany = async ({ model, args, query }) => {
    const key = model + JSON.stringify(args);
    return cache.get(key) ?? cache.set(key, await query(args)).get(key);
  };
  const shop = db.shop({ prisma: db.connect().$extends({ query: { $allModels: { findMany } } }) as any });
  const stock = createStock({ once: shop.once, model: 'item', key: 'id', column: 'stock' });
  const takeUnit = async () =>
    getValue(
      await shop.once.run(createRequest(), async (context) =>
        getOutcomeCode(await stock.within(context).take([{ id: 900, quantity: 1 }])),
      ),
    );
  expect(await takeUnit()).toBe('unknown_product');
  await db.prisma.item.create({ data: { id: 900, serial: 900, stock: 1 } });
  expect([await takeUnit(), await takeUnit()]).toEqual(['ok', 'insufficient_stock']);

  const sku = await createStockedProduct(shop, 0);
  expect(getOutcomeCode(await shop.placeOrder(createOrderInput(sku)))).toBe('insufficient_stock');
  getValue(await db.shop().receiveStock({ lines: [{ sku, quantity: 1 }] }));
  expect(getOutcomeCode(await shop.placeOrder(createOrderInput(sku)))).toBe('ok');
});
