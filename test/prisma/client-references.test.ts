// Each way to reference, wrap or cache a client. The application never uses `once.prisma` here.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createOnce, createShop } from '../../src';
import { generateClient } from '../../scripts/generate';
import {
  createBarrier,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  getValue,
} from '../shop/catalogue';
import { createAdapter } from '../support/create-client';
import { provider, proxyTest, schema, serverTest, useDatabase } from '../support/database';
import { prisma6 } from '../support/environment';
import { commitWork, createRequest, refuseAfter, useAccounts } from './callbacks';

const db = useDatabase();
const { writeAccount, listLabels, getName } = useAccounts(db);

/** Each returns the client for `createOnce`, and a function that writes one account. */
const CLIENT_REFERENCES = {
  'the base client of an extended one': (base) => [base.$extends({}), (label) => writeAccount(base, label)],
  'a sibling extension': (base, sibling = base.$extends({})) => [
    base.$extends({}),
    (label) => writeAccount(sibling, label),
  ],
  'a model method that closes over the base client'(base) {
    const client = base.$extends({ model: { account: { open: (label) => writeAccount(base, label) } } });
    return [client, (label) => client.account.open(label)];
  },
  'an audit extension that writes through the base client'(base) {
    const findFirst = async ({ args, query }) => (await writeAccount(base, args.where.status), query(args));
    const client = base.$extends({ query: { booking: { findFirst } } });
    return [client, (label) => client.booking.findFirst({ where: { status: label } })];
  },
  'a method that was bound before createOnce': (base, run = base.$transaction.bind(base)) => [
    base,
    (label) => run((tx) => writeAccount(tx, label)),
  ],
  'an array $transaction that was bound before createOnce': (base, run = base.$transaction.bind(base)) => [
    base,
    (label) => run([writeAccount(base, label)]),
  ],
  'a proxy that binds every method': (base) => [
    new Proxy({}, { get: (_, key) => (typeof base[key] === 'function' ? base[key].bind(base) : base[key]) }),
    (label) => writeAccount(base, label),
  ],
};

describe.each(Object.keys(CLIENT_REFERENCES))('%s', (name) => {
  proxyTest('writes once across a retry, and writes nothing after a refusal', async () => {
    const proxy = await db.proxy();
    const [prisma, write] = CLIENT_REFERENCES[name](db.connect({ url: proxy.url, size: 1 }));
    const once = db.once({ prisma });
    expect(once.prisma).toBe(prisma);
    await refuseAfter(once, () => write('refused'));
    const work = jest.fn(() => write('kept'));
    const fault = proxy.inject({ match: /^COMMIT/, when: 'before', how: 'reset' });
    await commitWork(once, work);
    expect([fault.fired, work.mock.calls.length, await listLabels()]).toEqual([true, 2, ['kept']]);
  });
});

test("a subclass's fields and overridden $transaction join the request's transaction", async () => {
  const { PrismaClient } = require(generateClient(provider, { test: true }));
  let transactionCount = 0;
  class PrismaService extends PrismaClient {
    extended = this.$extends({});
    $transaction(...args) {
      transactionCount++;
      return super.$transaction(...args);
    }
  }
  const url = Object.assign(new URL(db.url), schema && { search: `?schema=${schema}` }).href;
  const service: any = new (PrismaService as any)(
    prisma6 ? { datasourceUrl: url } : { adapter: createAdapter(db.url, { schema }) },
  );
  try {
    const once = createOnce({ prisma: service });
    await refuseAfter(once, () => writeAccount(service.extended, 'refused'));
    transactionCount = 0;
    await commitWork(once, () => writeAccount(service.extended, 'kept'));
    expect([transactionCount, await listLabels()]).toEqual([1, ['kept']]);
  } finally {
    await service.$disconnect();
  }
});

serverTest(
  'a write through the tx of an outer transaction is an error, even if caught, and nothing is stored',
  async () => {
    const prisma = db.connect();
    const once = db.once({ prisma });
    const request = createRequest({ requestId: getName('outer') });
    await prisma.$transaction(
      async (outer) => {
        const work = async () => [
          await writeAccount(prisma, 'own'),
          await writeAccount(outer, 'outer').catch(() => null),
        ];
        await expect(once.run(request, work)).rejects.toMatchObject({ code: 'invalid_input' });
      },
      { timeout: 60_000 },
    );
    expect([
      await listLabels(),
      await once.get({ operation: 'write', requestId: request.requestId }),
    ]).toEqual([[], null]);
  },
);

serverTest(
  'a write in runOutside survives a rollback, and tx still uses the transaction inside runOutside',
  async () => {
    const prisma = db.connect();
    const once = db.once({ prisma });
    await refuseAfter(once, async ({ tx }) => {
      await once.runOutside(() => writeAccount(prisma, 'log'));
      await once.runOutside(() => prisma.$transaction([writeAccount(prisma, 'batch')]));
      await once.runOutside(() => writeAccount(tx, 'refused'));
    });
    expect(await listLabels()).toEqual(['batch', 'log']);
  },
);

describe('work that is not awaited', () => {
  test.each([0, 1, 2, 3, 5, 8])(
    'is not rejected by a refusal, %i microtasks after it started',
    async (tickCount) => {
      const prisma = db.connect();
      let pendingWrite;
      async function writeAfterTicks() {
        for (let tick = 0; tick < tickCount; tick++) await Promise.resolve();
        return writeAccount(prisma, 'event');
      }
      await refuseAfter(db.once({ prisma }), () => void (pendingWrite = writeAfterTicks()));
      expect(await pendingWrite).toMatchObject({ name: getName('event') });
    },
  );

  test('runs outside the transaction after a refusal', async () => {
    const [prisma, barrier] = [db.connect(), createBarrier()];
    let pendingWrite;
    await refuseAfter(
      db.once({ prisma }),
      () => void (pendingWrite = barrier.opened.then(() => writeAccount(prisma, 'event'))),
    );
    barrier.open();
    await pendingWrite;
    expect(await listLabels()).toEqual(['event']);
  });

  test('is rejected for timeoutMs after a throw, and then runs outside the transaction', async () => {
    const [prisma, failure] = [db.connect(), new Error('Declined')];
    let runLater;
    const work = () => (
      (runLater = require('node:async_hooks').AsyncLocalStorage.snapshot()),
      Promise.reject(failure)
    );
    await expect(db.once({ prisma }).run(createRequest(), work)).rejects.toBe(failure);
    await expect(runLater(async () => writeAccount(prisma, 'early'))).rejects.toThrow(
      'ended without committing',
    );
    const { performance } = require('node:perf_hooks');
    const clock = jest.spyOn(performance, 'now').mockReturnValue(performance.now() + 30_001);
    await runLater(async () => writeAccount(prisma, 'late')).finally(() => clock.mockRestore());
    expect(await listLabels()).toEqual(['late']);
  });

  test('never autocommits after its callback is aborted', async () => {
    const [prisma, barrier, controller] = [db.connect(), createBarrier(), new AbortController()];
    const lateWrite = Promise.withResolvers();
    const work = async () => {
      controller.abort();
      await barrier.opened;
      await writeAccount(prisma, 'late').then(lateWrite.resolve, lateWrite.reject);
    };
    const run = db.once({ prisma }).run(createRequest({ signal: controller.signal }), work);
    await expect(run).rejects.toMatchObject({ code: 'outcome_unknown' });
    barrier.open();
    await expect(lateWrite.promise).rejects.toThrow('ended without committing');
    expect(await listLabels()).toEqual([]);
  });
});

if (!prisma6) {
  serverTest(
    "a poller that schedules its next cycle from a callback retains no earlier cycle's context",
    async () => {
      const args = ['--expose-gc', '--import', 'tsx', require.resolve('./poller.ts'), db.url];
      expect((await promisify(execFile)(process.execPath, args)).stdout.trim()).toBe('0');
    },
  );
}

test("a shop that is first used within another once's request works standalone afterwards", async () => {
  const [prisma, sku] = [db.connect(), await createStockedProduct(db.shop(), 2)];
  const [once, shop] = [createOnce({ prisma }), createShop({ prisma })];
  await commitWork(once, async (context) =>
    getValue(await shop.within(context).placeOrder(createOrderInput(sku))),
  );
  getValue(await shop.placeOrder(createOrderInput(sku)));
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 2, onHand: 0, moved: 0 });
});

test('a shop created from a once uses its client and settings, and rejects other settings', async () => {
  const onEvent = jest.fn();
  const once = db.once({ onEvent });
  const shop = createShop({ once });
  await createStockedProduct(shop, 0);
  expect([shop.once.prisma === once.prisma, onEvent.mock.calls[0][0].operation]).toEqual([
    true,
    'shop.saveProduct',
  ]);
  expect(() => createShop({ once, timeoutMs: 1 } as any)).toThrow('timeoutMs: is not a known field');
});

describe('a Prisma that orderonce cannot route', () => {
  test.each([
    ['a member is missing', (root) => (root._createItxClient = undefined), '_createItxClient'],
    [
      'its calls do not reach the wrappers',
      (root) => (root[Symbol.for('orderonce.routing')] = true),
      'cannot be routed',
    ],
    [
      'it connects through Accelerate',
      (root) => (root._engineConfig.accelerateUrl = 'prisma://localhost'),
      'Accelerate',
    ],
  ])('is rejected before any write if %s', async (_, breakClient, reason) => {
    const prisma: any = db.connect();
    breakClient(prisma._originalClient);
    const work = jest.fn();
    await expect(createOnce({ prisma }).run(createRequest(), work)).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining(reason),
    });
    expect(work).not.toHaveBeenCalled();
  });
});
