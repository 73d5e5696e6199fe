// No SQL Server runs here. These check what the real client, adapter and driver send to a stub.
import { ConnectionPool } from 'mssql';
import { createShop } from '../../src';
import { SqlServerDialect } from '../../src/dialects/sqlserver/dialect';
import {
  getOutcomeCode,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { createClient } from '../support/create-client';
import { useDatabase } from '../support/database';
import { startTdsStub } from './tds-stub';

// A plain copy, because a module's own exports cannot be redefined.
jest.mock('../../src/prisma/client-store', () => ({
  ...jest.requireActual('../../src/prisma/client-store'),
}));
const clientStore = require('../../src/prisma/client-store');

const [READ_COMMITTED, SERIALIZABLE, SP_EXECUTESQL] = [2, 4, 10];
const MUG = { sku: 'MUG', name: 'Mug', priceMinor: 8900, currency: 'USD' };
const ORDER_ID = '01900000-0000-7000-8000-000000000000';

describe('on the stub', () => {
  let stub: Awaited<ReturnType<typeof startTdsStub>>;
  let prisma: ReturnType<typeof createClient>;

  beforeEach(async () => void (stub = await startTdsStub()));
  afterEach(async () => {
    await prisma.$disconnect();
    await stub.stop();
  });

  function createShopWith(settings = '') {
    prisma = createClient(stub.url + settings);
    return createShop({ prisma, provider: 'sqlserver' });
  }

  const findStatements = (match: RegExp) => stub.received.filter(({ sql }) => sql && match.test(sql));
  const findBegins = () => stub.received.filter(({ isolationLevel }) => isolationLevel);
  const createColumnRow = (schemaName: string, collation = 'Latin1_General_100_BIN2') => ({
    schemaName,
    tableName: 'IdempotencyRecord',
    columnName: 'requestId',
    collation,
  });

  test('no read or command begins above READ COMMITTED', async () => {
    const shop = createShopWith();
    await shop.getOrder(ORDER_ID);
    await shop.listOrders();
    await shop.audit();
    await shop.saveProduct(MUG);
    await shop.once.run({ operation: 'nothing', input: null }, () => {});
    expect(findBegins().map(({ isolationLevel }) => isolationLevel)).toEqual(Array(5).fill(READ_COMMITTED));
    expect(findStatements(/ISOLATION/)).toEqual([]);
  });

  test.each([
    ['commits', () => {}],
    ['throws', () => Promise.reject(new Error('Declined'))],
    [
      'is a deadlock victim',
      (tx) => (stub.injectFault('statement', 1205, { match: /Note/ }), tx.note.findMany()),
    ],
  ])("a waiting query does not run at a request's isolation level when the request %s", async (_, finish) => {
    const { once } = createShopWith(';connectionLimit=1');
    await prisma.$connect();
    const [started, queued] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    let attemptCount = 0;
    const request = once.run(
      { operation: 'strict', input: null, isolationLevel: 'Serializable' },
      async ({ tx }) => {
        started.resolve();
        await queued.promise;
        if (++attemptCount === 1) await finish(tx);
      },
    );
    await started.promise;
    const { acquire } = ConnectionPool.prototype;
    using _spy = jest.spyOn(ConnectionPool.prototype, 'acquire').mockImplementation(function (...args) {
      queued.resolve();
      return acquire.apply(this, args);
    });
    await Promise.allSettled([request, prisma.account.findMany()]);

    expect(stub.fired).toBe(true);
    const queryIndex = stub.received.findIndex(({ sql }) => sql?.includes('[Account]'));
    const { connection } = stub.received[queryIndex]!;
    expect(stub.received.slice(0, queryIndex).filter(({ isolationLevel }) => isolationLevel)).toEqual([
      { connection, isolationLevel: SERIALIZABLE },
      { connection, isolationLevel: READ_COMMITTED },
    ]);
  });

  test('every SET is sent with its SELECT in sp_executesql, which reverts it', async () => {
    const shop = createShopWith();
    await shop.saveProduct(MUG);
    await shop.audit();
    const settings = findStatements(/^SET /);
    expect(settings.length).toBeGreaterThan(5);
    for (const { procedure, sql } of settings) {
      expect([procedure, sql]).toEqual([
        SP_EXECUTESQL,
        expect.stringMatching(/^SET LOCK_TIMEOUT \d+;\s+SELECT /),
      ]);
    }
  });

  test('a SET does not hide the rows of the SELECT after it', async () => {
    createShopWith();
    stub.stubRows(/SELECT/, [{ name: 'Mug' }]);
    expect(await prisma.$queryRawUnsafe('SET LOCK_TIMEOUT 1; SELECT name FROM Product')).toEqual([
      { name: 'Mug' },
    ]);
  });

  test("a request id and a row are locked with a timeout before Prisma's statements reach them", async () => {
    await createShopWith().saveProduct({ ...MUG, sku: "O'MUG" }, { requestId: 'r' });
    const [record] = findStatements(/\[IdempotencyRecord\]/);
    const [product] = findStatements(/\[Product\]/);
    expect(record!.sql).toMatch(
      /^SET LOCK_TIMEOUT \d+;.*\[requestId\] IN \(@P1\) AND \[operation\] IN \(@P2\)/s,
    );
    expect(product!.sql).toMatch(/^SET LOCK_TIMEOUT .*WITH \(\w+, ROWLOCK\) WHERE \[sku\] IN \(@P1\)$/s);
    expect(findStatements(/\[StockLevel\]/)[0]!.sql).toMatch(/^SET LOCK_TIMEOUT .*WITH \(XLOCK, ROWLOCK\)/s);
    // The keys' own type, so that no column is converted and the index is used.
    expect(product!.parameters).toBe('@P1 nvarchar(5)');
  });

  test('a lock timeout on a row is retried', async () => {
    stub.injectFault('statement', 1222, { match: /XLOCK/ });
    getValue(await createShopWith().saveProduct(MUG));
    expect(stub.fired).toBe(true);
    expect(findStatements(/^INSERT INTO \S+Product/)).toHaveLength(1);
  });

  test.each([
    ['', ['dbo', 'shop'], 'dbo'],
    [';schema=shop', ['shop'], 'shop'],
    [';schema=shop', ['dbo', 'other', 'shop'], 'shop'],
  ])(
    "with '%s' in the URL and tables in %j, locks are taken where Prisma writes",
    async (url, schemas, expectedSchema) => {
      stub.stubRows(
        /INFORMATION_SCHEMA.COLUMNS/,
        schemas.map((name) => createColumnRow(name)),
      );
      getValue(await createShopWith(url).saveProduct(MUG));
      const usedSchemas = findStatements(/\[Product\]/).map(
        ({ sql }) => /\[(\w+)\]\.\[Product\]/.exec(sql!)![1],
      );
      expect(new Set(usedSchemas)).toEqual(new Set([expectedSchema]));
      expect(findStatements(/\[Product\] WITH /)).not.toEqual([]);
    },
  );

  test('a key that ignores case is refused before any write', async () => {
    stub.stubRows(/INFORMATION_SCHEMA.COLUMNS/, [createColumnRow('dbo', 'SQL_Latin1_General_CP1_CI_AS')]);
    await expect(createShopWith().saveProduct(MUG)).rejects.toThrow(
      /IdempotencyRecord.requestId has the collation/,
    );
    expect(findStatements(/INSERT|UPDATE/)).toEqual([]);
  });
});

describe('on a database that reports no row counts, as under NOCOUNT ON', () => {
  const db = useDatabase();

  test("SQL Server's session does not rely on row counts", () => {
    const session = new SqlServerDialect().openSession({ limits: {} } as any);
    expect(session.supportsRowCounts).toBe(false);
  });

  test('the shop sells, the outbox delivers and prune counts', async () => {
    const prisma: any = db.connect();
    await prisma.$connect();
    const request = prisma._engine.request.bind(prisma._engine);
    // An extension would not see the calls on the record and the outbox.
    prisma._engine.request = async (query, options) => {
      const response = await request(query, options);
      const isBulkWrite = /^(create|update|delete)Many$/.test(query.action);
      return isBulkWrite ? { data: { [query.action]: { count: 0 } } } : response;
    };
    expect(await prisma.account.createMany({ data: [{ name: 'Ana' }] })).toEqual({ count: 0 });
    // The store handles a missing count only on SQL Server, so the session is made to report what that one does.
    const { ClientApiStore } = clientStore;
    using _spy = jest.spyOn(clientStore, 'ClientApiStore').mockImplementation((context) => {
      Object.assign(context.session, { supportsRowCounts: false });
      return new ClientApiStore(context);
    });
    const shop = db.shop({ prisma, store: 'portable' });
    const sku = await createStockedProduct(shop, 2);
    const outcomes = await mapRange(3, () => shop.placeOrder(createOrderInput(sku)));
    expect(outcomes.map(getOutcomeCode).toSorted()).toEqual(['insufficient_stock', 'ok', 'ok']);
    getValue(await shop.cancelOrder({ orderId: getValue(outcomes.find(({ ok }) => ok)!).id }));
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 2, onHand: 1, moved: 1 });

    const { once } = shop;
    getValue(await once.run({ operation: 'mail', input: null }, ({ enqueue }) => enqueue('mail', 1)));
    const failDelivery = () => Promise.reject(new Error('Bounced'));
    expect(await once.drainOutbox(failDelivery, { topics: 'all', maxAttempts: 1 })).toMatchObject({
      dead: 1,
    });
    expect(await once.retryDeadLetter((await once.listDeadLetters()).items[0]!.id)).toBe(true);
    expect(await once.drainOutbox(() => {}, { topics: 'all' })).toMatchObject({ delivered: 1 });
    const records = await db.prisma.idempotencyRecord.count();
    expect(await once.prune({ before: new Date(Date.now() + 1000) })).toEqual({ records, messages: 1 });
  });
});
