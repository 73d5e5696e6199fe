// Prisma behaviour that the design depends on. A failure after a Prisma upgrade means that the matching workaround
// needs review, and is not a bug in orderonce.
import { diagnose } from '../../src/dialects/diagnose';
import { provider, proxyTest, useDatabase } from '../support/database';

const db = useDatabase();

proxyTest.each(['close', 'reset'] as const)(
  'a COMMIT whose response is lost by %s throws without a Prisma error code, although it committed',
  async (how) => {
    const proxy = await db.proxy();
    const prisma = db.connect({ url: proxy.url, plain: true, size: 1 });
    proxy.dropNextCommitReply({ how });
    const error = await prisma
      .$transaction((tx) => tx.account.create({ data: { name: how } }), { maxWait: 30_000 })
      .catch((thrown) => thrown);

    expect([proxy.fired, await db.prisma.account.count({ where: { name: how } })]).toEqual([true, 1]);
    expect(String(error.code)).not.toMatch(/^P\d{4}$/);
    expect(diagnose(error)).toBe('connection');
  },
);

proxyTest('the rest of a nested write autocommits if its callback has already rejected', async () => {
  const proxy = await db.proxy();
  const prisma = db.connect({ url: proxy.url, plain: true, size: 1 });
  const { id } = await prisma.account.create({ data: { name: 'owner' } });
  const barrier = proxy.pause({ match: /SELECT .*Account/, when: 'after' });
  let nestedWrite;
  const transaction = prisma.$transaction(async (tx) => {
    nestedWrite = tx.account
      .update({ where: { id }, data: { notes: { create: { text: 'escaped' } } } })
      .catch(() => {});
    await barrier.reached;
    setImmediate(barrier.release);
    throw new Error('Declined');
  });

  await expect(transaction).rejects.toThrow('Declined');
  await nestedWrite;
  expect(await db.prisma.note.count({ where: { text: 'escaped' } })).toBe(1);
});

if (provider === 'postgresql') {
  test('a transaction whose callback swallowed an error resolves, and commits nothing', async () => {
    const result = await db.connect().$transaction(
      async (tx) => {
        await tx.account.create({ data: { name: 'twice' } });
        return tx.account.create({ data: { name: 'twice' } }).catch(() => 'resolved');
      },
      { maxWait: 30_000 },
    );
    expect([result, await db.prisma.account.count({ where: { name: 'twice' } })]).toEqual(['resolved', 0]);
  });
}
