import { parseSchema } from '../../src/prisma/schema-parser';
import { findCounter } from '../../src/stock/find-counter';
import { createStock } from '../../src';
import { provider, prisma8, useDatabase } from '../support/database';
import { addItem, createStockCalls, createLine, createOnceForClient, CLIENT_KINDS, readStock } from './items';

const db = useDatabase();
const createItem = (stock, overrides = {}) => addItem(db.prisma, { stock, ...overrides });
const createRefusal = (code, details = {}) => ({
  ok: false,
  error: { code, message: expect.any(String), ...details },
});

// Prisma 8 has neither extensions nor the portable store.
describe.each(prisma8 ? CLIENT_KINDS.slice(0, 1) : CLIENT_KINDS)('on a %s client', (clientKind) => {
  let once, stock, take, put;
  beforeAll(() => ({ stock, take, put } = createStockCalls((once = createOnceForClient(db, clientKind)))));

  test('take sums the lines of a row and returns the remaining stock, and put restores it', async () => {
    const [a, b] = [await createItem(5), await createItem(2)];
    const taken = await take([createLine(b, 2), createLine(a), { ...createLine(a, 3), price: 0, stock: 99 }]);
    expect(taken.value).toEqual([
      { id: b.id, quantity: 2, left: 0 },
      { id: a.id, quantity: 4, left: 1 },
    ]);
    expect(await readStock(db.prisma, a, b)).toEqual([1, 0]);
    expect((await take([createLine(a)])).value).toEqual([{ id: a.id, quantity: 1, left: 0 }]);
    await put(taken.value);
    expect(await readStock(db.prisma, a, b)).toEqual([4, 2]);
  });

  test('a refusal names every shortage and changes no row', async () => {
    const rows = [await createItem(5), await createItem(1), await createItem(-2)];
    const [a, b, c] = rows;
    const shortages = [
      { id: b.id, requested: 2, available: 1 },
      { id: c.id, requested: 1, available: -2 },
    ];
    expect(await take([createLine(a), createLine(b), createLine(b), createLine(c)])).toEqual(
      createRefusal('insufficient_stock', { shortages }),
    );
    expect(await take([createLine(b, 2)])).toEqual(
      createRefusal('insufficient_stock', { shortages: [shortages[0]] }),
    );
    const where = { id: { in: rows.map(({ id }) => id) } };
    expect(await db.prisma.item.findMany({ where, orderBy: { id: 'asc' } })).toEqual(rows);
    expect((await put([createLine(c)])).value).toEqual([{ id: c.id, quantity: 1, left: -1 }]);
  });

  test('a missing row and a null are refused', async () => {
    const [a, unset] = [await createItem(5), await createItem(null)];
    for (const call of [take, put]) {
      const lines = [createLine(a), createLine(unset), createLine({ id: -1 })];
      expect(await call(lines)).toEqual(createRefusal('unknown_product', { ids: [unset.id, -1] }));
      expect(await call([createLine(unset)])).toEqual(createRefusal('unknown_product', { ids: [unset.id] }));
    }
    expect(await readStock(db.prisma, a, unset)).toEqual([5, null]);
  });

  test.each([
    ['stock', 2 ** 31 - 1, 1],
    ['few', 2 ** 15 - 1, 1],
    ['credits', 2n ** 63n - 1n, 1n],
  ])('put fills %s to the limit of its type and no further', async (column, limit: any, one: any) => {
    const row = await createItem(0, { [column]: limit - one });
    const customStock = createStockCalls(once, { column });
    const limitRefusal = createRefusal('limit_exceeded', { ids: [row.id], limit });
    expect(await customStock.put([createLine(row), createLine(row)])).toEqual(limitRefusal);
    expect(await customStock.put([createLine(row, 40_000)])).toEqual(limitRefusal);
    expect((await customStock.put([createLine(row)])).value).toEqual([
      { id: row.id, quantity: one, left: limit },
    ]);
    expect((await customStock.take([createLine(row, limit - one), createLine(row, one)])).value[0].left).toBe(
      one - one,
    );
  });

  test('BigInt keys that differ past 2^53 stay distinct', async () => {
    const first = 2n ** 62n + 10n * BigInt(CLIENT_KINDS.indexOf(clientKind));
    const rows = await Promise.all([0n, 1n, 2n].map((n) => createItem(5, { serial: first + n })));
    const customStock = createStockCalls(once, { key: 'serial' });
    await customStock.take([createLine({ id: first }), createLine({ id: first + 1n }, 2)]);
    expect((await customStock.take([createLine({ id: first })])).value).toEqual([
      { id: first, quantity: 1, left: 3 },
    ]);
    expect(await readStock(db.prisma, ...rows)).toEqual([3, 3, 5]);
  });

  test('a string key is not coerced, and keys that are equal under the collation are one row', async () => {
    const codes = [
      `${clientKind}'"\`\\{,}? $1 é`,
      `NULL${clientKind}`,
      `2027-01-0${CLIENT_KINDS.indexOf(clientKind) + 1}T00:00:00.000Z`,
    ];
    const rows = [await createItem(3), ...(await Promise.all(codes.map((code) => createItem(3, { code }))))];
    const customStock = createStockCalls(once, { key: 'code' });
    await customStock.take(rows.map(({ code }) => createLine({ id: code })));
    for (const code of codes) await customStock.take([createLine({ id: code })]);
    expect(await readStock(db.prisma, ...rows)).toEqual([2, 1, 1, 1]);

    const { code } = rows[0];
    const variants = [code, code.toUpperCase(), `${code} `].map((id) => createLine({ id }));
    if (provider === 'postgresql') {
      expect((await customStock.take(variants)).error.ids).toEqual([code.toUpperCase(), `${code} `]);
    } else {
      expect((await customStock.take(variants)).error.shortages).toEqual([
        { id: code, requested: 3, available: 2 },
      ]);
      expect((await customStock.take(variants.slice(1))).value).toEqual([{ id: code, quantity: 2, left: 0 }]);
    }
  });

  test('@updatedAt is set on the rows that change', async () => {
    const updatedAt = new Date(0);
    const rows = await Promise.all([1, 2, 3, 4].map(() => createItem(5, { updatedAt })));
    const startedAt = new Date();
    await take([createLine(rows[0])]);
    await put([createLine(rows[1]), createLine(rows[2])]);
    const where = { id: { in: rows.map(({ id }) => id) }, updatedAt: { gte: startedAt, lte: new Date() } };
    expect(await db.prisma.item.count({ where })).toBe(3);
  });

  test('a replay takes nothing, and a throw, a refusal or a savepoint rolls the take back', async () => {
    const a = await createItem(5);
    const request = { requestId: `replay-${clientKind}` };
    expect(await take([createLine(a)], request)).toEqual(await take([createLine(a)], request));
    const run = (callback) => once.run({ operation: 'undo', input: null }, callback);
    const takeAndThrow = async (context) => {
      expect((await stock.within(context).take([createLine(a)])).ok).toBe(true);
      throw new Error('No.');
    };
    await expect(run(takeAndThrow)).rejects.toThrow('No.');
    await run((context) => context.tx.$transaction(() => takeAndThrow(context)).catch(() => null));
    await run(async (context) => {
      await stock.within(context).take([createLine(a)]);
      return context.refuse({ code: 'no', message: 'No.' });
    });
    expect(await readStock(db.prisma, a)).toEqual([4]);
  });

  test('two concurrent takes in one callback do not both get the last unit', async () => {
    const a = await createItem(1);
    const { value } = await once.run({ operation: 'both', input: null }, (context) =>
      Promise.all([1, 2].map(() => stock.within(context).take([createLine(a)]))),
    );
    expect(value.map(({ ok }) => ok)).toEqual([true, false]);
  });
});

if (!prisma8)
  describe.each([undefined, 'portable'] as const)('query extensions, with the store %s', (store) => {
    const createExtendedCalls = (hooks: object) =>
      createStockCalls(db.once({ prisma: db.connect().$extends({ query: { item: hooks } }) as any, store }));
    const filterByTenant = ({ args, query }) => query({ ...args, where: { ...args.where, tenant: 'a' } });

    test("a tenant's filter hides rows", async () => {
      const [tenantItem, otherTenantItem] = [await createItem(5), await createItem(5, { tenant: 'b' })];
      const { take, put } = createExtendedCalls({ $allOperations: filterByTenant });
      expect(await take([createLine(tenantItem), createLine(otherTenantItem)])).toEqual(
        createRefusal('unknown_product', { ids: [otherTenantItem.id] }),
      );
      expect(await put([createLine(otherTenantItem)])).toEqual(
        createRefusal('unknown_product', { ids: [otherTenantItem.id] }),
      );
      await take([createLine(tenantItem)]);
      expect(await readStock(db.prisma, tenantItem, otherTenantItem)).toEqual([4, 5]);
    });

    test('a filter on the key takes from no other row, and one that replaces the key filter is an error', async () => {
      const rows = [await createItem(5), await createItem(5)];
      const id = { in: rows.map((row) => row.id) };
      const createFilteredCalls = (keepsWhere) =>
        createExtendedCalls({
          updateMany: ({ args, query }) => query({ ...args, where: { ...(keepsWhere && args.where), id } }),
        });
      expect((await createFilteredCalls(true).take([createLine(rows[0])])).ok).toBe(true);
      await expect(createFilteredCalls(false).take([createLine(rows[0])])).rejects.toThrow('2 rows of Item');
      expect(await readStock(db.prisma, ...rows)).toEqual([4, 5]);
    });

    test('a filter only on updates is an error, and nothing is taken', async () => {
      const [tenantItem, otherTenantItem] = [await createItem(5), await createItem(5, { tenant: 'b' })];
      const { take } = createExtendedCalls({ updateMany: filterByTenant });
      await expect(take([createLine(tenantItem), createLine(otherTenantItem)])).rejects.toThrow(
        'its stock could not be changed',
      );
      expect(await readStock(db.prisma, tenantItem, otherTenantItem)).toEqual([5, 5]);
    });

    test('counts of 0, as from a SQL Server with NOCOUNT ON, change no result', async () => {
      const a = await createItem(3);
      const { take } = createExtendedCalls({
        updateMany: ({ args, query }) => query(args).then(() => ({ count: 0 })),
      });
      expect((await take([createLine(a, 2)])).value).toEqual([{ id: a.id, quantity: 2, left: 1 }]);
      expect((await take([createLine(a, 2)])).error.code).toBe('insufficient_stock');
      expect(await readStock(db.prisma, a)).toEqual([1]);
    });
  });

describe('bad input', () => {
  let once;
  beforeAll(() => void (once = db.once()));
  const createLines = (id, quantity: unknown = 1) => [{ id, quantity }];

  test.each<[string, unknown, string]>([
    ...[0, -1, 1.5, NaN, null, 2 ** 31].map((n): any => [
      'id',
      createLines(1, n),
      'lines.0.quantity: must be an integer',
    ]),
    ...[1.5, null, undefined, 2 ** 31, { gt: 0 }].map((id): any => [
      'id',
      createLines(id),
      'lines.0.id: must be an integer',
    ]),
    ['id', createLines(1, '1'), 'lines.0.quantity: must be a number, not a string'],
    ['id', createLines('1'), 'lines.0.id: must be a number, not a string'],
    ['serial', createLines('1'), 'lines.0.id: must be a bigint, not a string'],
    ['serial', createLines(2n ** 63n), 'lines.0.id'],
    ['serial', createLines(2 ** 53), 'lines.0.id'],
    ['code', createLines(1), 'lines.0.id'],
    ['code', createLines('a\0'), 'NUL'],
    ['code', createLines('a'.repeat(1001)), '1000'],
    ['id', [], 'at least one line'],
    ['id', undefined, 'lines'],
    ['id', [null], 'lines.0'],
    ['id', Array.from({ length: 1001 }, () => createLines(1)[0]), 'at most 1000'],
  ])('is invalid_input, and names its cause (%#)', async (key, lines, cause) => {
    const { take, put } = createStockCalls(once, { key });
    for (const call of [take, put])
      expect((await call(lines)).error).toMatchObject({
        code: 'invalid_input',
        message: expect.stringContaining(cause),
      });
  });

  test.each([
    [{ model: 'Item' }, 'no model Item'],
    [{ key: 'sku' }, 'Item has no field sku'],
    [{ key: 'tenant' }, 'Item.tenant must be an Int, BigInt or String with @id or @unique'],
    [{ model: 'stockLevel', key: 'sku', column: 'onHand' }, 'with @id or @unique'],
    [{ column: 'weight' }, 'Item.weight must be an Int or a BigInt'],
    [{ column: 'id' }, 'not the key'],
  ])('the settings %j are an error', async (names, message) => {
    await expect(createStockCalls(once, names).take(createLines(1))).rejects.toThrow(message);
  });

  test('once and the context must be the real ones', () => {
    expect(() => createStockCalls({})).toThrow('once: must be what createOnce returned');
    const stock = createStock({ once: db.shop().once, model: 'item', key: 'id', column: 'stock' });
    expect(() => stock.within(db.prisma as never)).toThrow('takes the context');
  });
});

test.each([
  'sku String @unique(where: { deletedAt: null })',
  'sku String\n @@unique([sku], where: raw("deleted_at IS NULL"))',
])('a partial unique index is refused as the key: %s', (declaration) => {
  const [model] = parseSchema(`model Product {\n id Int @id\n stock Int\n ${declaration}\n}`);
  const driver: any = { provider, models: new Map([['Product', model]]) };
  expect(findCounter(driver, { model: 'product', key: 'id', column: 'stock' }).key.name).toBe('id');
  expect(() => findCounter(driver, { model: 'product', key: 'sku', column: 'stock' })).toThrow(
    'partial unique index',
  );
});
