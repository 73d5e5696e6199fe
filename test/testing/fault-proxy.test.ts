import { startFaultProxy } from 'orderonce/testing';
import { provider, proxyTest, serverTest, useDatabase } from '../support/database';

const db = useDatabase();

async function connectThroughProxy(options?) {
  const proxy = await db.proxy(options);
  const prisma = db.connect({ url: proxy.url, plain: true, size: 1 });
  await prisma.account.count();
  const createAccount = (name) => prisma.$transaction((tx) => tx.account.createMany({ data: [{ name }] }));
  return { proxy, prisma, createAccount };
}

const countAccounts = (name) => db.prisma.account.count({ where: { name } });

test('an unsupported URL scheme is rejected', async () => {
  await expect(startFaultProxy('sqlserver://127.0.0.1:1433;database=a')).rejects.toThrow('postgresql://');
});

proxyTest.each(['close', 'reset', 'half-open', 'cut'])(
  'a COMMIT whose response is lost by %s throws, and has committed',
  async (how) => {
    const { proxy, createAccount } = await connectThroughProxy();
    proxy.dropNextCommitReply({ how });
    expect(proxy.fired).toBe(false);
    await expect(createAccount(`after ${how}`)).rejects.toThrow();
    expect(proxy.fired).toBe(true);
    expect(await countAccounts(`after ${how}`)).toBe(1);
    await expect(createAccount(`next ${how}`)).resolves.toEqual({ count: 1 });
  },
);

proxyTest.each(['close', 'reset', 'half-open', 'cut'])(
  'a COMMIT that is intercepted by %s commits nothing',
  async (how) => {
    const { proxy, createAccount } = await connectThroughProxy();
    proxy.inject({ match: 'COMMIT', when: 'before', how });
    await expect(createAccount(`before ${how}`)).rejects.toThrow();
    await proxy.stop();
    expect(await countAccounts(`before ${how}`)).toBe(0);
  },
);

proxyTest("how: 'silence' leaves the client waiting for a COMMIT that has committed", async () => {
  const { proxy, createAccount } = await connectThroughProxy();
  const fault = proxy.dropNextCommitReply({ how: 'silence' });
  const call = createAccount('silence').catch(() => 'failed');
  await fault.reached;
  expect(await Promise.race([call, countAccounts('silence')])).toBe(1);
  await proxy.stop();
  expect(await call).toBe('failed');
});

proxyTest('stayDown rejects connections until restore', async () => {
  const { proxy, createAccount } = await connectThroughProxy();
  proxy.dropNextCommitReply({ stayDown: true });
  await expect(createAccount('down 1')).rejects.toThrow();
  await expect(createAccount('down 2')).rejects.toThrow();
  proxy.restore();
  await db.connect({ url: proxy.url, plain: true, size: 1 }).account.create({ data: { name: 'down 3' } });
  expect([
    await countAccounts('down 1'),
    await countAccounts('down 2'),
    await countAccounts('down 3'),
  ]).toEqual([1, 0, 1]);
});

proxyTest('the log has each statement once, and a fault fires on the nth match', async () => {
  const { proxy, createAccount } = await connectThroughProxy();
  proxy.statements.length = 0;
  proxy.inject({ match: /^INSERT/, nth: 2, when: 'after' });
  await createAccount('nth 1');
  await expect(createAccount('nth 2')).rejects.toThrow();
  const verbs = proxy.statements.map(({ sql }) => sql.split(' ')[0]);
  expect(verbs.filter((verb) => /BEGIN|INSERT|COMMIT/.test(verb)).join()).toBe(
    'BEGIN,INSERT,COMMIT,BEGIN,INSERT',
  );
});

proxyTest('statements of any size and number of parameters are delimited correctly', async () => {
  const { proxy, prisma } = await connectThroughProxy();
  for (const size of [253, 254, 255, 256, 257, 5000]) {
    const barrier = proxy.pause({ match: /^INSERT/, when: 'after' });
    const data = Array.from({ length: size }, (_, index) => ({ name: `${size}:${index}` }));
    const call = prisma.account.createMany({ data }).then((result) => result.count);
    await barrier.reached;
    barrier.release();
    expect(await call).toBe(size);
    expect(await prisma.account.findMany({ take: size })).toHaveLength(size);
  }
});

proxyTest('latency is added to each round trip', async () => {
  const { createAccount } = await connectThroughProxy({ latencyMs: 50 });
  const startTime = performance.now();
  await createAccount('slow');
  expect(performance.now() - startTime).toBeGreaterThan(3 * 49);
});

if (provider !== 'sqlserver') {
  serverTest("a barrier pauses a statement, and reports the server's id for its connection", async () => {
    const { proxy, prisma } = await connectThroughProxy();
    const barrier = proxy.pause({ match: 'COMMIT' });
    const call = prisma.$transaction(async (tx) => {
      await tx.account.createMany({ data: [{ name: 'held' }] });
      return tx.$queryRawUnsafe(
        `SELECT ${provider === 'mysql' ? 'CONNECTION_ID' : 'pg_backend_pid'}() AS id`,
      );
    });
    const { backendId } = await barrier.reached;
    expect(await countAccounts('held')).toBe(0);
    barrier.release();
    expect(Number((await call)[0].id)).toBe(backendId);
    expect(await countAccounts('held')).toBe(1);
  });
}
