import { runInThisContext } from 'node:vm';
import { loadBlock } from '../docs/load-block';
import { serverTest } from '../support/database';
import { useOutbox } from './support';

const outbox = useOutbox();
const { db } = outbox;

serverTest(
  "the guide's relay makes one pg-boss job of a message, even if it is delivered twice",
  async () => {
    // pg-boss is an ES module, which Node's own require can load and jest's cannot.
    const requireNatively = runInThisContext('process').getBuiltinModule('module').createRequire(__filename);
    const { PgBoss } = requireNatively('pg-boss');
    const boss = new PgBoss({ connectionString: db.url, supervise: false, schedule: false });
    await boss.start();
    await using _boss = { [Symbol.asyncDispose]: () => boss.stop() };
    const modules = { '@/lib/shop': { shop: db.shop() } };
    const { createRelay } = loadBlock('docs/guides/background-work.md', 'lib/relay.ts', modules);
    const relay = await createRelay(boss);
    await outbox.enqueue('invoice', 2);
    await outbox.enqueue('refund');

    expect((await relay.runUntilIdle()).delivered).toBe(2);
    // As after a crash between the send and its acknowledgement.
    await db.prisma.outboxMessage.updateMany({ data: { state: 'pending', availableAt: new Date(0) } });
    expect((await relay.runUntilIdle()).delivered).toBe(2);

    const messages = await db.prisma.outboxMessage.findMany({
      where: { topic: 'invoice' },
      orderBy: { id: 'asc' },
    });
    const jobs = await boss.fetch('invoice', { batchSize: 10 });
    expect(jobs.map(({ id, data }) => [id, data.payload]).toSorted()).toEqual(
      messages.map(({ id }, index) => [id, index]),
    );
  },
);
