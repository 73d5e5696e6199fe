// A queue that requests share can start one request's task in the async context of another.
import { AsyncLocalStorage } from 'node:async_hooks';
import AsyncLock from 'async-lock';
import DataLoader from 'dataloader';
import fastq from 'fastq';
import PQueue from 'p-queue-9';
import {
  createBarrier,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  getValue,
} from '../shop/catalogue';
import { proxyTest, serverTest, useDatabase } from '../support/database';
import { commitWork, refuseAfter, useAccounts } from './callbacks';

const db = useDatabase();
const { writeAccount, listLabels, getName } = useAccounts(db);
const tenant = new AsyncLocalStorage<string>();

/** Each returns a function that runs tasks serially. */
const QUEUES = {
  'p-queue 9':
    (queue = new PQueue({ concurrency: 1 })) =>
    (task) =>
      queue.add(task),
  fastq:
    (queue = fastq.promise((task: any) => task(), 1)) =>
    (task) =>
      queue.push(task),
  'async-lock':
    (lock = new AsyncLock()) =>
    (task) =>
      lock.acquire('key', task),
};

/** Request A's task is running when B adds `task`. A then refuses, and B commits. */
async function interleaveRequests(once, enqueue, runTask) {
  const [firstStarted, secondAdded, secondDone] = [createBarrier(), createBarrier(), createBarrier()];
  const first = tenant.run('A', () =>
    refuseAfter(once, async () => {
      await enqueue(() => (firstStarted.open(), secondAdded.opened));
      await secondDone.opened;
    }),
  );
  await firstStarted.opened;
  await tenant.run('B', () =>
    commitWork(once, async (context) => {
      const pending = runTask(context);
      secondAdded.open();
      await pending.finally(secondDone.open);
    }),
  );
  await first;
}

describe.each(Object.keys(QUEUES))('in a shared %s', (name) => {
  serverTest('tx, its extensions, enqueue and shop.within belong to their own request', async () => {
    const base = db.connect();
    const create = async ({ args, query }) => (
      await writeAccount(base, `audit ${tenant.getStore()}`),
      query(args)
    );
    const shop = db.shop({ prisma: base.$extends({ query: { booking: { create } } }) as any });
    const [enqueue, sku, topic] = [
      QUEUES[name](),
      await createStockedProduct(db.shop(), 1),
      getName('topic'),
    ];
    await interleaveRequests(shop.once, enqueue, (context) =>
      enqueue(async () => {
        await context.tx.booking.create({ data: { status: 'new' } });
        await context.tx.$transaction((inner) => writeAccount(inner, 'savepoint'));
        context.enqueue(topic, null);
        getValue(await shop.within(context).placeOrder(createOrderInput(sku)));
      }),
    );
    expect(await listLabels()).toEqual(['audit B', 'savepoint']);
    expect([
      await db.prisma.outboxMessage.count({ where: { topic } }),
      (await getStockTotals(db.prisma, sku)).orders,
    ]).toEqual([1, 1]);
  });

  serverTest(
    'a task that AsyncLocalStorage.bind wraps uses its own transaction through the client',
    async () => {
      const [prisma, enqueue] = [db.connect(), QUEUES[name]()];
      await interleaveRequests(db.once({ prisma }), enqueue, () =>
        enqueue(AsyncLocalStorage.bind(async () => writeAccount(prisma, 'B'))),
      );
      expect(await listLabels()).toEqual(['B']);
    },
  );
});

proxyTest(
  'a DataLoader that the callback creates reads its own transaction, and nothing from an earlier attempt',
  async () => {
    const proxy = await db.proxy();
    const prisma = db.connect({ url: proxy.url });
    const [writtenIds, loadedIds] = [[] as number[], [] as number[]];
    const fault = proxy.inject({ match: /^COMMIT/, when: 'before', how: 'reset' });
    await commitWork(db.once({ prisma }), async () => {
      const loader = new DataLoader((names: any) =>
        prisma.account.findMany({ where: { name: { in: names } } }),
      );
      writtenIds.push((await writeAccount(prisma, 'a')).id);
      loadedIds.push((await loader.load(getName('a'))).id);
    });
    expect([fault.fired, new Set(loadedIds).size, loadedIds]).toEqual([true, 2, writtenIds]);
  },
);
