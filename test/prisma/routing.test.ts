import { readReplicas } from '@prisma/extension-read-replicas';
import { createOnce } from '../../src';
import {
  createBarrier,
  createOrderInput,
  sql,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { runSql } from '../support/create-database';
import { provider, proxyTest, serverTest, useDatabase } from '../support/database';
import { prisma6 } from '../support/environment';
import { commitWork, createRequest, useAccounts } from './callbacks';

const db = useDatabase();
const otherDb = useDatabase();
let client, once, prisma, hasSavepoints;

beforeAll(async () => {
  client = db.connect({ log: [{ emit: 'event', level: 'query' }] });
  once = db.once({ prisma: client });
  prisma = once.prisma;
  await db.prisma.account.create({ data: { name: 'taken' } });
  const [server] = await runSql(
    db.url,
    `SELECT ${provider === 'postgresql' ? 'version()' : '@@version'} AS version`,
  );
  hasSavepoints = !prisma6 || provider !== 'mysql' || server.version.includes('MariaDB');
});

const { getName, listLabels, writeAccount } = useAccounts(db);
const createAccountArgs = (label) => ({ data: { name: getName(label) } });
const violateUniqueConstraint = (target = prisma) => target.account.create({ data: { name: 'taken' } });
const DECLINED = new Error('Declined');

const runAndCommit = (work, instance = once) => commitWork(instance, work);

async function runAndRollBack(work, instance = once) {
  const runAndThrow = (context) => Promise.resolve(work(context)).then(() => Promise.reject(DECLINED));
  await expect(instance.run(createRequest(), runAndThrow)).rejects.toBe(DECLINED);
}

/** `prepare` runs outside the callback, and returns the function that runs inside it, which must write one account. */
async function expectToJoin(prepare, instance = once) {
  await runAndRollBack(prepare('undone'), instance);
  await runAndCommit(prepare('kept'), instance);
  expect(await listLabels()).toEqual(['kept']);
}

/** Where Prisma cannot send a savepoint, a failed $transaction fails the request, and nothing commits. */
async function expectLabelsAfterSavepoints(labels, work) {
  if (hasSavepoints) await runAndCommit(work);
  else await expect(runAndCommit(work)).rejects.toThrow();
  expect(await listLabels()).toEqual(hasSavepoints ? labels : []);
}

const createParentExtension = (transactionForm) => ({
  model: {
    account: {
      add(this: any, label) {
        return this.$parent.$transaction(
          transactionForm === 'list' ? [writeAccount(this.$parent, label)] : (tx) => writeAccount(tx, label),
        );
      },
    },
  },
});

describe('inside a callback', () => {
  test.each<[string, (label: string) => (context: any) => unknown]>([
    ['a query', (label) => () => writeAccount(prisma, label)],
    [
      'a captured delegate',
      (label, { account } = prisma) =>
        () =>
          account.create(createAccountArgs(label)),
    ],
    [
      'a captured method',
      (label, { create } = prisma.account) =>
        () =>
          create(createAccountArgs(label)),
    ],
    [
      'a promise built earlier',
      (label, promise = writeAccount(prisma, label)) =>
        () =>
          promise,
    ],
    ['the fluent API', (label) => () => writeAccount(prisma, label).notes()],
    [
      'a query in a timer',
      (label) => () => new Promise((resolve) => setTimeout(() => resolve(writeAccount(prisma, label)))),
    ],
    [
      '$executeRaw',
      (label) => () =>
        prisma.$executeRaw(
          Object.assign([sql('INSERT INTO "Account" (name) VALUES ('), ')'], { raw: [] }),
          getName(label),
        ),
    ],
    [
      '$executeRawUnsafe',
      (label) => () =>
        prisma.$executeRawUnsafe(sql(`INSERT INTO "Account" (name) VALUES ('${getName(label)}')`)),
    ],
    ['$transaction with a function', (label) => () => prisma.$transaction((tx) => writeAccount(tx, label))],
    [
      '$transaction with a function that ignores its tx',
      (label) => () => prisma.$transaction(() => writeAccount(prisma, label)),
    ],
    [
      '$transaction with an array',
      (label, list = [writeAccount(prisma, label)]) =>
        () =>
          prisma.$transaction(list),
    ],
    [
      "$transaction with a query of the callback's tx",
      (label) =>
        ({ tx }) =>
          prisma.$transaction([writeAccount(tx, label)]),
    ],
    [
      'an extended client',
      (label, extended = prisma.$extends({})) =>
        () =>
          writeAccount(extended, label),
    ],
    [
      'a client extended there',
      (label) => () =>
        writeAccount(prisma.$extends({ query: { $allOperations: ({ args, query }) => query(args) } }), label),
    ],
    [
      'a client extended by a function',
      (
          label,
          extended = prisma.$extends((base) =>
            base.$extends({ client: { add: (text) => writeAccount(base, text) } }),
          ),
        ) =>
        () =>
          extended.add(label),
    ],
    [
      "an array on an extension's $parent",
      (label) => () => prisma.$extends(createParentExtension('list')).account.add(label),
    ],
    [
      "a $transaction on an extension's $parent",
      (label) => () => prisma.$extends(createParentExtension('function')).account.add(label),
    ],
    [
      'the client that $on returns',
      (label, chained = prisma.$on('query', () => {})) =>
        () =>
          writeAccount(chained, label),
    ],
    // Auth.js's adapter takes the client once, and closes over it.
    [
      'an adapter that was given the client',
      (label, adapter = { ...prisma }) =>
        () =>
          writeAccount(adapter, label),
    ],
  ])('%s commits and rolls back with the request', (_, prepare) => expectToJoin(prepare));

  // Inside a transaction, Prisma 6's `$parent` has no `$transaction`.
  if (!prisma6) {
    test("a $transaction on the $parent of the callback's tx joins the transaction", () =>
      expectToJoin(
        (label) =>
          ({ tx }) =>
            tx.account.add(label),
        db.once({ prisma: client.$extends(createParentExtension('function')) }),
      ));
  }

  test('reads see what the callback has written', () =>
    runAndRollBack(async ({ tx }) => {
      const account = await tx.account.create({
        data: { name: getName('a'), notes: { create: { text: 'first' } } },
      });
      const where = { id: account.id };
      expect(await prisma.account.findUnique({ where }).notes()).toMatchObject([{ text: 'first' }]);
      expect(
        await prisma.$transaction([prisma.account.count({ where }), prisma.account.findUnique({ where })]),
      ).toEqual([1, account]);
      expect(
        await prisma.$queryRawUnsafe(sql(`SELECT name FROM "Account" WHERE id = ${account.id}`)),
      ).toEqual([{ name: getName('a') }]);
    }));

  proxyTest('a query promise created earlier is executed again only by a retry', async () => {
    const proxy = await db.proxy();
    const proxiedOnce = db.once({ prisma: db.connect({ url: proxy.url }) });
    const [singleWrite, batchedWrite] = [
      writeAccount(proxiedOnce.prisma, 'alone'),
      writeAccount(proxiedOnce.prisma, 'listed'),
    ];
    const work = jest.fn(async () => [
      await singleWrite,
      await proxiedOnce.prisma.$transaction([batchedWrite]),
    ]);
    const fault = proxy.inject({ match: 'COMMIT', when: 'before', how: 'reset' });
    await runAndCommit(work, proxiedOnce);
    expect([fault.fired, work.mock.calls.length]).toEqual([true, 2]);
    await runAndCommit(() => singleWrite, proxiedOnce);
    const rolledBackWrite = writeAccount(proxiedOnce.prisma, 'undone');
    await runAndRollBack(() => rolledBackWrite, proxiedOnce);
    await rolledBackWrite;
    expect(await listLabels()).toEqual(['alone', 'listed']);
  });

  test('a caught query error fails the request, and its message advises a savepoint', async () => {
    const pendingRequest = runAndCommit(async () => [
      await writeAccount(prisma, 'before'),
      await violateUniqueConstraint().catch(() => {}),
    ]);
    await expect(pendingRequest).rejects.toMatchObject({
      code: 'P2002',
      message: expect.stringMatching(/put the query in a \$transaction/),
    });
    expect(await listLabels()).toEqual([]);
  });

  test('concurrent requests each have their own transaction, and code outside them has none', async () => {
    await mapRange(30, async (index) => {
      if (index % 3 === 2) return writeAccount(prisma, index);
      return (index % 3 ? runAndCommit : runAndRollBack)(async () => {
        const { id: accountId } = await writeAccount(prisma, index);
        const found = await prisma.$transaction(() =>
          prisma.account.findUnique({ where: { id: accountId } }),
        );
        expect(found.name).toBe(getName(index));
      });
    });
    expect(await listLabels()).toEqual(
      [...Array(30).keys()]
        .filter((index) => index % 3)
        .map(String)
        .sort(),
    );
  });

  test("another database's once.prisma does not join the transaction", async () => {
    const otherClient = otherDb.once().prisma;
    await runAndRollBack(() => writeAccount(otherClient, 'there'));
    expect([await listLabels(), await listLabels(otherDb.prisma)]).toEqual([[], ['there']]);
  });
});

describe('an extension that itself uses once.prisma', () => {
  const createAuditedClient = (before = async () => {}) =>
    prisma.$extends({
      query: {
        account: {
          async create({ args, query }) {
            await before();
            const account = await query(args);
            await prisma.account.create({ data: { name: `${account.name} audit` } });
            return account;
          },
        },
      },
    });

  test('writes in the same transaction', async () => {
    await runAndRollBack(() => writeAccount(createAuditedClient(), 'undone'));
    await runAndCommit(() => writeAccount(createAuditedClient(), 'kept'));
    expect(await listLabels()).toEqual(['kept', 'kept audit']);
  });

  test('is awaited before the COMMIT when its operation was not awaited', async () => {
    const [reached, returned] = [createBarrier(), createBarrier()];
    const blockedClient = createAuditedClient(() => (reached.open(), returned.opened));
    await runAndCommit(async () => {
      writeAccount(blockedClient, 'kept').catch(() => {});
      await reached.opened;
      setImmediate(returned.open);
    });
    expect(await listLabels()).toEqual(['kept', 'kept audit']);
  });

  test('may start a query that the callback awaits later', async () => {
    const barrier = createBarrier();
    let lateWrite;
    const create = ({ args, query }) => {
      lateWrite = barrier.opened.then(() => writeAccount(prisma, 'later'));
      return query(args);
    };
    await runAndRollBack(async () => {
      await writeAccount(prisma.$extends({ query: { account: { create } } }), 'first');
      barrier.open();
      await lateWrite;
    });
    expect(await listLabels()).toEqual([]);
  });

  test('may read the model that it extends', async () => {
    let callCount = 0;
    const findMany = async ({ args, query }) => {
      if (++callCount > 10) throw new Error('findMany recursed more than 10 times.');
      await countingClient.account.count();
      return query(args);
    };
    const countingClient = prisma.$extends({ query: { account: { findMany } } });
    await runAndCommit(() =>
      countingClient.account.findMany({ where: { name: { startsWith: getName('') } } }),
    );
    expect(callCount).toBeLessThanOrEqual(2);
  });
});

describe('$transaction inside a callback', () => {
  test.each([
    [
      'a function',
      () =>
        prisma.$transaction(async (tx) => [
          await writeAccount(tx, 'undone'),
          await violateUniqueConstraint(tx),
        ]),
    ],
    [
      'an array',
      () =>
        prisma.$transaction([
          writeAccount(prisma, 'undone'),
          violateUniqueConstraint(),
          writeAccount(prisma, 'never'),
        ]),
    ],
  ])('with %s rolls back only its own writes when it fails', (_, runFailingTransaction) =>
    expectLabelsAfterSavepoints(['after', 'before'], async () => {
      await writeAccount(prisma, 'before');
      await expect(runFailingTransaction()).rejects.toMatchObject({ code: 'P2002' });
      await writeAccount(prisma, 'after');
    }),
  );

  test('can be nested, and rolls back only the level that fails', () =>
    expectLabelsAfterSavepoints(['inner', 'outer'], () =>
      prisma.$transaction(async (tx) => {
        await writeAccount(prisma, 'outer');
        const innerTransaction = tx.$transaction(async () => {
          await prisma.$transaction([writeAccount(prisma, 'undone')]);
          throw DECLINED;
        });
        await expect(innerTransaction).rejects.toBe(DECLINED);
        await prisma.$transaction([writeAccount(prisma, 'inner')]);
      }),
    ));

  test('that fails does not roll back concurrent ones', () =>
    expectLabelsAfterSavepoints(['a1', 'a2', 'c1', 'c2', 'plain'], () =>
      Promise.allSettled([
        prisma.$transaction(async () => [await writeAccount(prisma, 'a1'), await writeAccount(prisma, 'a2')]),
        prisma.$transaction(async () => [await writeAccount(prisma, 'b'), await violateUniqueConstraint()]),
        writeAccount(prisma, 'plain').then(),
        prisma.$transaction([writeAccount(prisma, 'c1'), writeAccount(prisma, 'c2')]),
      ]),
    ));

  test('that is not awaited is finished before the COMMIT', async () => {
    await runAndCommit(
      () =>
        void prisma.$transaction(async () => [
          await writeAccount(prisma, 'a'),
          await writeAccount(prisma, 'b'),
        ]),
    );
    expect(await listLabels()).toEqual(['a', 'b']);
  });

  test.each([
    ["another client's query", () => writeAccount(db.prisma, 'foreign')],
    ["another once.prisma's query", () => writeAccount(db.once().prisma, 'foreign')],
    ['a plain promise', () => Promise.resolve()],
  ])('rejects %s, and sends no query', async (_, createForeignQuery) => {
    await expect(
      runAndCommit(() => prisma.$transaction([writeAccount(prisma, 'own'), createForeignQuery()])),
    ).rejects.toThrow(/something other than a query of the request's Prisma client/);
    expect(await listLabels()).toEqual([]);
  });

  test("of another client rejects this client's query", async () => {
    await expect(
      runAndCommit(() => db.prisma.$transaction([writeAccount(prisma, 'own')])),
    ).rejects.toMatchObject({
      code: 'invalid_input',
    });
    expect(await listLabels()).toEqual([]);
  });

  test("rejects a stricter isolation level than the request's, also as its client's default", async () => {
    const isolationLevel = 'Serializable';
    const serializableOnce = db.once({ prisma: db.connect({ transactionOptions: { isolationLevel } }) });
    for (const [label, instance, options] of [
      ['asked', once, { isolationLevel }],
      ['default', serializableOnce],
    ]) {
      const work = () => instance.prisma.$transaction([writeAccount(instance.prisma, label)], options);
      await expect(runAndCommit(work, instance)).rejects.toThrow("Pass isolationLevel: 'Serializable'");
      getValue(await instance.run(createRequest({ isolationLevel }), work));
    }
    await runAndCommit(() =>
      prisma.$transaction([writeAccount(prisma, 'weaker')], { isolationLevel: 'ReadUncommitted' }),
    );
    expect(await listLabels()).toEqual(['asked', 'default', 'weaker']);
  });
});

describe.each([
  ['a query', () => writeAccount(prisma, 'late')],
  ['a $transaction', () => prisma.$transaction((tx) => writeAccount(tx, 'late'))],
  ['an array', () => prisma.$transaction([writeAccount(prisma, 'late')])],
])('%s that outlives its callback', (_, runLateQuery) => {
  function createDetachedTask() {
    const barrier = createBarrier();
    let task;
    return {
      start: () => void (task = barrier.opened.then(runLateQuery)),
      finish: () => (barrier.open(), task),
    };
  }

  test('runs outside the transaction after a commit', async () => {
    const { start, finish } = createDetachedTask();
    await runAndCommit(start);
    await finish();
    expect(await listLabels()).toEqual(['late']);
  });

  test('is rejected after a rollback, also while another request waits for it', async () => {
    const { start, finish } = createDetachedTask();
    await runAndRollBack(start);
    await runAndCommit(() => expect(finish()).rejects.toThrow('ended without committing'));
    expect(await listLabels()).toEqual([]);
  });

  test('is rejected if its savepoint was rolled back', async () => {
    const { start, finish } = createDetachedTask();
    const runFailingTransaction = () => prisma.$transaction(async () => (start(), Promise.reject(DECLINED)));
    await expectLabelsAfterSavepoints([], () => runFailingTransaction().catch(() => {}));
    await expect(finish()).rejects.toThrow();
    expect(await listLabels()).toEqual([]);
  });

  serverTest("never joins another request's transaction", async () => {
    const { start, finish } = createDetachedTask();
    await runAndCommit(start);
    await runAndRollBack(finish);
    expect(await listLabels()).toEqual(['late']);
  });
});

describe('outside a callback', () => {
  test("both forms of $transaction keep Prisma's behaviour", async () => {
    await prisma.$transaction([writeAccount(prisma, 'list'), writeAccount(client, 'bare')]);
    await prisma.$transaction((tx) => writeAccount(tx, 'function'), { isolationLevel: 'Serializable' });
    await client.$transaction([writeAccount(prisma, 'in bare')]);
    await expect(
      prisma.$transaction([writeAccount(prisma, 'undone'), violateUniqueConstraint()]),
    ).rejects.toMatchObject({ code: 'P2002' });
    await expect(
      prisma.$transaction(async (tx) => [
        await writeAccount(tx, 'undone'),
        await violateUniqueConstraint(tx),
      ]),
    ).rejects.toMatchObject({ code: 'P2002' });
    expect(await listLabels()).toEqual(['bare', 'function', 'in bare', 'list']);
  });

  test('$on, $connect, $disconnect and the enumerable keys are those of the client', async () => {
    const baseClient = db.connect({ log: [{ emit: 'event', level: 'query' }] });
    const routedClient: any = db.once({ prisma: baseClient }).prisma;
    const queryEvent = new Promise((resolve) => routedClient.$on('query', resolve));
    await routedClient.$connect();
    await routedClient.account.count();
    expect(await queryEvent).toMatchObject({ query: expect.stringContaining('COUNT') });
    const stop = jest.spyOn((baseClient as any)._engine, 'stop');
    await routedClient.$disconnect();
    expect(stop).toHaveBeenCalledTimes(1);
    expect(Object.keys(routedClient)).toEqual(Object.keys(baseClient));
    expect([routedClient.$extends({}).$on, (await routedClient) === routedClient]).toEqual([undefined, true]);
  });
});

describe('with read replicas', () => {
  let replicatedOnce;
  beforeAll(() => {
    replicatedOnce = db.once({ prisma: client.$extends(readReplicas({ replicas: [otherDb.prisma] })) });
  });

  test('reads go to a replica outside a callback, and to the transaction inside one', async () => {
    await writeAccount(otherDb.prisma, 'replica');
    await runAndCommit(async () => {
      await writeAccount(replicatedOnce.prisma, 'primary');
      expect(await listLabels(replicatedOnce.prisma)).toEqual(['primary']);
    }, replicatedOnce);
    expect(await listLabels(replicatedOnce.prisma)).toEqual(['replica']);
    expect(await listLabels(replicatedOnce.prisma.$primary())).toEqual(['primary']);
  });

  test('$primary() of once.prisma is in the transaction', () =>
    expectToJoin((label) => () => writeAccount(replicatedOnce.prisma.$primary(), label), replicatedOnce));

  test("$primary() of the callback's tx is in the transaction", () =>
    expectToJoin(
      (label) =>
        ({ tx }) =>
          writeAccount(tx.$primary(), label),
      replicatedOnce,
    ));
});

describe('with other instances', () => {
  test('createOnce accepts once.prisma, and shares its transactions', () =>
    expectToJoin((label) => () => writeAccount(prisma, label), createOnce({ prisma, provider })));

  test('createShop accepts once.prisma, and places orders standalone and within a callback', async () => {
    const shop = db.shop({ prisma });
    const sku = await createStockedProduct(shop, 5);
    getValue(await shop.placeOrder(createOrderInput(sku)));
    await runAndRollBack(async (context) => {
      getValue(await shop.within(context).placeOrder(createOrderInput(sku)));
      expect(await prisma.orderLine.count({ where: { sku } })).toBe(2);
    });
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 4, moved: 4 });
  });

  test.each(['the client', 'once.prisma'])(
    'a second copy of the library, created on %s, shares transactions',
    async (clientKind) => {
      let copiedOnce;
      jest.isolateModules(
        () =>
          void (copiedOnce = require('../../src').createOnce({
            prisma: clientKind === 'the client' ? client : prisma,
            provider,
          })),
      );
      await runAndRollBack(() =>
        copiedOnce.prisma.$transaction([
          writeAccount(copiedOnce.prisma, 'undone'),
          writeAccount(prisma, 'undone too'),
        ]),
      );
      await expectToJoin((label) => () => prisma.$transaction(() => writeAccount(prisma, label)), copiedOnce);
    },
  );
});
