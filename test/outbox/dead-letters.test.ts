import { NonRetryableError } from '../../src';
import { proxyTest } from '../support/database';
import { useOutbox } from '../worker/support';

const outbox = useOutbox();
const { db, enqueue, countMessages } = outbox;

async function createDeadLetters(topic: string, count: number): Promise<void> {
  await enqueue(topic, count);
  await db.prisma.outboxMessage.updateMany({
    where: { topic },
    data: { state: 'dead', lastError: 'Failed' },
  });
}

test('dead letters are listed, retried and discarded by topic or id, and no other message is changed', async () => {
  const { once } = outbox;
  await createDeadLetters('email', 3);
  await createDeadLetters('refund', 2);
  await enqueue('pending');
  const first = await once.listDeadLetters({ topic: 'email', limit: 2 });
  const second = await once.listDeadLetters({ topic: 'email', limit: 2, cursor: first.nextCursor });
  expect([...first.items, ...second.items].map(({ payload }) => payload)).toEqual([0, 1, 2]);
  expect(second.nextCursor).toBeNull();

  const pending = await db.prisma.outboxMessage.findFirstOrThrow({ where: { topic: 'pending' } });
  const results: boolean[] = [];
  for (const id of [first.items[0].id, first.items[0].id, pending.id, 'x'])
    results.push(await once.discardDeadLetter(id));
  expect(results).toEqual([true, false, false, false]);
  expect(await once.retryDeadLetters({ topic: 'email' })).toEqual({ retried: 2 });
  expect(await once.retryDeadLetters({ topic: 'email' })).toEqual({ retried: 0 });
  await expect(once.retryDeadLetters({})).rejects.toMatchObject({ code: 'invalid_input' });
  expect([await countMessages({ state: 'pending' }), await countMessages({ state: 'dead' })]).toEqual([3, 2]);
});

test('retryDeadLetters retries more than one batch, and each message once even if it fails again meanwhile', async () => {
  await createDeadLetters('email', 1100);
  const fail = () => Promise.reject(new NonRetryableError('Rejected'));
  const worker = outbox.createWorker({ handlers: { email: fail }, pollIntervalMs: 1, onError() {} });
  worker.start();
  expect(await outbox.once.retryDeadLetters({ topic: 'email' })).toEqual({ retried: 1100 });
  await worker.stop();
  expect(await countMessages({ state: 'dead', lastError: 'Failed' })).toBe(0);
});

proxyTest.each(['retryDeadLetter', 'discardDeadLetter'])(
  '%s returns true when its COMMIT response is lost',
  async (method) => {
    await createDeadLetters('email', 1);
    const proxy = await db.proxy();
    const once = db.once({ prisma: db.connect({ url: proxy.url }) });
    const { items } = await once.listDeadLetters();
    const fault = proxy.dropNextCommitReply();
    expect([await once[method](items[0]!.id), fault.fired]).toEqual([true, true]);
    expect(await countMessages({ state: 'dead' })).toBe(0);
  },
);
