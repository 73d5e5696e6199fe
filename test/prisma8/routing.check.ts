import { randomUUID } from 'node:crypto';
import { createOnce } from '../../src';
import { useDatabase } from '../support/database';
import { waitUntil } from '../support/until';
import { usePrisma8 } from './client';

const database = useDatabase();
const connect = usePrisma8(database);

const createRequest = () => ({ operation: 'test', requestId: randomUUID(), input: null });
const countAccounts = (name: string) =>
  database.prisma.account.count({ where: { name: { startsWith: name } } });
const createInsert = (db, name: string) => db.sql.public.Account.insert([{ name }]).build();

/** Each is called with the client before `createOnce` is, and returns a function that writes one account. */
const CLIENT_REFERENCES: Record<string, (db: any) => (name: string, tx: any) => PromiseLike<unknown>> = {
  tx: () => (name, tx) => tx.orm.public.Account.create({ name }),
  'the client': (db) => (name) => db.orm.public.Account.create({ name }),
  'a collection':
    ({ orm: { public: models } }) =>
    (name) =>
      models.Account.create({ name }),
  'a nested write': (db) => (name) =>
    db.orm.public.Account.create({ name, notes: (notes) => notes.create([{ text: name }]) }),
  'a destructured execute':
    ({ execute, sql }) =>
    (name) =>
      execute(createInsert({ sql }, name)),
  'runtime()'(db) {
    const runtime = db.runtime();
    return (name) => runtime.execute(createInsert(db, name));
  },
  'a raw query': (db) => (name) =>
    db.query(
      db.raw.sql`INSERT INTO "Account" (name) VALUES (${name}) RETURNING id`
        .returnsRow({ id: 'pg/int4@1' })
        .build(),
    ),
  'a prepared statement': (db) => async (name) => {
    const insert = await db.prepare({ name: 'pg/text@1' }, (params) =>
      db.raw.sql`INSERT INTO "Account" (name) VALUES (${params.name})`.affectedCount().build(),
    );
    return insert.execute(db.runtime(), { name });
  },
  'db.transaction': (db) => (name) => db.transaction((inner) => inner.orm.public.Account.create({ name })),
  'the client inside db.transaction': (db) => (name) =>
    db.transaction(() => db.orm.public.Account.create({ name })),
  'a destructured transaction':
    ({ transaction }) =>
    (name) =>
      transaction((inner) => inner.orm.public.Account.create({ name })),
  'a manual transaction': (db) => async (name) => {
    const connection = await db.runtime().connection();
    const transaction = await connection.transaction();
    await transaction.execute(createInsert(db, name));
    await transaction.commit();
    await connection.release();
  },
  'a query that is not awaited': (db) => async (name) => void db.orm.public.Account.create({ name }),
  'a nested write that is not awaited': (db) => async (name) =>
    void db.orm.public.Account.create({ name, notes: (notes) => notes.create([{ text: name }]) }),
};

describe.each([
  ['buffered', {}],
  ['with cursors', { cursor: { batchSize: 1 } }],
])('with a pool size of 1, %s', (_, settings) => {
  test.each(Object.entries(CLIENT_REFERENCES))(
    'a write through %s commits and rolls back with the request',
    async (_, createWriter) => {
      const db = connect({ size: 1 }, settings);
      const write = createWriter(db);
      const once = createOnce({ prisma: db });
      const name = randomUUID();
      const refused = await once.run(createRequest(), async ({ tx, refuse }) => {
        await write(name, tx);
        return refuse({ code: 'closed', message: 'Closed.' });
      });
      // The pool's only connection runs this after any write that escaped the transaction.
      await db.orm.public.Account.first();
      expect([refused.ok, await countAccounts(name)]).toEqual([false, 0]);

      const outcome = await once.run(createRequest(), async ({ tx }) => void (await write(name, tx)));
      expect([outcome.ok, await countAccounts(name)]).toEqual([true, 1]);
      await db.close();
    },
  );
});

describe('inside a callback', () => {
  let db: any;
  let once: any;
  let name: string;
  const createAccount = (client, suffix = '') => client.orm.public.Account.create({ name: name + suffix });
  beforeAll(() => void (once = createOnce({ prisma: (db = connect()) })));
  beforeEach(() => void (name = randomUUID()));

  test('a swallowed error fails the request, and commits nothing', async () => {
    const run = once.run(createRequest(), async ({ tx }) => {
      await createAccount(tx);
      await createAccount(tx).catch(() => {});
      return 'done';
    });
    await expect(run).rejects.toMatchObject({
      sqlState: '23505',
      message: expect.stringContaining('was caught'),
    });
    expect(await countAccounts(name)).toBe(0);
  });

  test.each(['tx', 'db'])(
    '%s.transaction is a savepoint, whose rollback keeps a concurrent write',
    async (owner) => {
      const outcome = await once.run(createRequest(), async ({ tx, enqueue }) => {
        const savepoint = { tx, db }[owner].transaction(async (inner) => {
          await createAccount(inner, '-inner');
          enqueue('inner', name);
          await createAccount(db, '-inner');
        });
        return (await Promise.allSettled([savepoint, createAccount(tx)])).map(({ status }) => status);
      });
      expect(outcome.value).toEqual(['rejected', 'fulfilled']);
      expect([await countAccounts(name), await countAccounts(`${name}-inner`)]).toEqual([1, 0]);
      expect(await database.prisma.outboxMessage.count({ where: { topic: 'inner' } })).toBe(0);
    },
  );

  test('a local setting is reset when its db.transaction ends', async () => {
    const selectText = (query) => db.query(query.returnsRow({ text: 'pg/text@1' }).build()).first();
    const readSetting = () => selectText(db.raw.sql`SELECT current_setting('app.bypass', true) AS text`);
    const outcome = await once.run(createRequest(), async () => {
      const innerSetting = await db.transaction(async (inner) => {
        await inner.execute(
          inner.raw.sql`SELECT set_config(${'app.bypass'}, 'on', true)`.affectedCount().build(),
        );
        return readSetting();
      });
      return [innerSetting, await readSetting()];
    });
    expect(outcome.value).toEqual([{ text: 'on' }, { text: '' }]);
  });

  test('the error of a nested write is not described as swallowed', async () => {
    await createAccount(db);
    const data = { name, notes: (notes) => notes.create([{ text: name }]) };
    const run = once.run(createRequest(), () => db.orm.public.Account.create(data));
    await expect(run).rejects.toMatchObject({
      sqlState: '23505',
      message: expect.not.stringContaining('was caught'),
    });
  });

  test('the rollback of a manual transaction fails the request', async () => {
    const run = once.run(createRequest(), async () => {
      const transaction = await (await db.runtime().connection()).transaction();
      await transaction.execute(createInsert(db, name));
      await transaction.rollback();
    });
    await expect(run).rejects.toThrow('was rolled back');
    expect(await countAccounts(name)).toBe(0);
  });

  test("a query on the application's other transaction is rejected", async () => {
    const run = db.transaction((outer) => once.run(createRequest(), () => createAccount(outer)));
    await expect(run).rejects.toMatchObject({ code: 'invalid_input' });
    expect(await countAccounts(name)).toBe(0);
  });

  test('a stricter isolation level is rejected', async () => {
    const run = once.run(createRequest(), () =>
      db.transaction(async () => null, { isolationLevel: 'Serializable' }),
    );
    await expect(run).rejects.toThrow("Pass isolationLevel: 'Serializable'");
  });

  test('a raw COMMIT is not sent', async () => {
    const run = once.run(createRequest(), async ({ tx }) => {
      await createAccount(tx);
      await tx.execute(tx.raw.sql`COMMIT`.affectedCount().build());
    });
    await expect(run).rejects.toThrow('It was not sent');
    expect(await countAccounts(name)).toBe(0);
  });

  test('runOutside survives the rollback, and a late query of the failed callback is rejected', async () => {
    const resume = Promise.withResolvers<void>();
    let lateQuery!: Promise<unknown>;
    const run = once.run(createRequest(), async () => {
      await once.runOutside(() => createAccount(db));
      lateQuery = resume.promise.then(() => createAccount(db, '-late'));
      throw new Error('expected');
    });
    await expect(run).rejects.toThrow('expected');
    resume.resolve();
    await expect(lateQuery).rejects.toThrow('has ended without committing');
    expect(await countAccounts(name)).toBe(1);
  });

  test('work that outlives a committed callback runs on the pool', async () => {
    const resume = Promise.withResolvers<void>();
    await once.run(createRequest(), () => void resume.promise.then(() => createAccount(db)));
    resume.resolve();
    await waitUntil(async () => (await countAccounts(name)) === 1);
  });

  test("another client's query is not routed", async () => {
    const otherClient = connect();
    await createOnce({ prisma: otherClient }).run(createRequest(), () => null);
    await once.run(createRequest(), async ({ refuse }) => {
      await createAccount(otherClient);
      return refuse({ code: 'closed', message: 'Closed.' });
    });
    expect(await countAccounts(name)).toBe(1);
  });
});

test("the client's default timeout and isolation level do not apply to a request", async () => {
  const db = connect({}, { transactionOptions: { timeout: 1, isolationLevel: 'Serializable' } });
  const plan = db.raw.sql`SELECT current_setting('transaction_isolation') AS level FROM pg_sleep(0.02)`;
  const outcome = await createOnce({ prisma: db }).run(createRequest(), ({ tx }: any) =>
    tx.query(plan.returnsRow({ level: 'pg/text@1' }).build()).first(),
  );
  expect(outcome).toMatchObject({ value: { level: 'read committed' } });
});

test('poolConfig replaces a connection that is unresponsive at COMMIT', async () => {
  const proxy = await database.proxy();
  const db = connect({ url: proxy.url, size: 1 });
  const once = createOnce({ prisma: db, timeoutMs: 6000 });
  const name = randomUUID();
  const fault = proxy.inject({ match: 'COMMIT', when: 'after', how: 'silence' });
  const outcome = await once.run(
    createRequest(),
    async () => (await db.orm.public.Account.create({ name })).name,
  );
  expect([fault.fired, outcome.ok, await countAccounts(name)]).toEqual([true, true, 1]);
});

test('with poolConfig, DateStyle is set again only after it has changed', async () => {
  const proxy = await database.proxy();
  const db = connect({ url: proxy.url, size: 1 });
  const once = createOnce({ prisma: db });
  const createPlan = (sql: string) => db.raw.sql(Object.assign([sql], { raw: [sql] }));
  const countResets = () =>
    proxy.statements.filter(({ sql }) => sql.startsWith('SELECT set_config($1')).length;
  await once.run(createRequest(), () => null);
  const countBefore = countResets();
  for (let index = 0; index < 10; index++) await once.run(createRequest(), () => null);
  // After an idle second, Prisma's liveness check is the same statement.
  expect(countResets() - countBefore).toBeLessThan(3);

  await db.transaction((tx) => tx.execute(createPlan("SET DateStyle = 'German'").affectedCount().build()));
  const [{ style }] = await db.query(
    createPlan("SELECT current_setting('DateStyle') AS style").returnsRow({ style: 'pg/text@1' }).build(),
  );
  expect(style).toMatch(/^ISO/);
});

test("a request succeeds although Prisma's read of the contract's signature gets no response", async () => {
  const proxy = await database.proxy();
  const fault = proxy.inject({ match: /./, when: 'before', how: 'silence' });
  const outcome = await createOnce({ prisma: connect({ url: proxy.url }) }).run(
    createRequest(),
    () => 'done',
  );
  expect([fault.fired, outcome.ok]).toEqual([true, true]);
  expect(proxy.statements[0]!.sql).toMatch(/^SELECT/i);
});

test.each([
  ['for mysql', (db) => ({ prisma: { ...db, context: {}, contract: { ...db.contract, target: 'mysql' } } })],
  [
    'postgresServerless',
    (db) => ({ prisma: require('@prisma/orm-postgres/serverless').default({ contract: db.contract }) }),
  ],
  ['portable store', (db) => ({ prisma: db, store: 'portable' })],
])('an unsupported configuration is rejected with its name: %s', async (name, getOptions) => {
  const run = createOnce(getOptions(connect()) as any).run(createRequest(), () => null);
  await expect(run).rejects.toMatchObject({ code: 'invalid_input', message: expect.stringContaining(name) });
});
