// On a pg pool made from poolConfig, our statements in a transaction bypass Prisma's engine.
import { randomUUID } from 'node:crypto';
import { poolConfig } from '../../src';
import { generateClient } from '../../scripts/generate';
import { commitWork } from '../prisma/callbacks';
import { runSql } from '../support/create-database';
import { provider, schema, serverTest, store, useDatabase } from '../support/database';
import { prisma6 } from '../support/environment';

const db = useDatabase();

test.each([[undefined], [[{ emit: 'event', level: 'query' }]]])(
  "a client with log %j runs each request once, and logs orderonce's statements if it logs any",
  async (log: any) => {
    const prisma: any = db.connect({ log });
    const [queries, topic] = [[] as string[], randomUUID()];
    prisma.$on('query', ({ query }) => queries.push(query));
    await commitWork(db.once({ prisma }), ({ enqueue }) => enqueue(topic, null));
    expect(await db.prisma.outboxMessage.count({ where: { topic } })).toBe(1);
    expect(queries.some((query) => /INSERT INTO \S*OutboxMessage/.test(query))).toBe(log !== undefined);
  },
);

if (provider === 'postgresql' && store !== 'portable' && !prisma6) {
  test("a failed statement is sent once, throws Prisma's error, and leaves its connection usable", async () => {
    await runSql(
      db.url,
      `CREATE SEQUENCE public.rejections;
      CREATE FUNCTION public.reject() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE 'Rejection %', nextval('public.rejections'); END $$;
      CREATE TRIGGER reject BEFORE INSERT ON "OutboxMessage"
        FOR EACH ROW WHEN (NEW.topic = 'rejected') EXECUTE FUNCTION public.reject()`,
    );
    const once = db.once({ prisma: db.connect({ size: 1 }) });
    for (const rejectionCount of [1, 2]) {
      await expect(commitWork(once, ({ enqueue }) => enqueue('rejected', null))).rejects.toMatchObject({
        name: 'PrismaClientKnownRequestError',
        code: 'P2010',
        message: expect.stringContaining(`Rejection ${rejectionCount}`),
      });
      await commitWork(once, ({ enqueue }) => enqueue('accepted', null));
    }
    expect(await db.prisma.outboxMessage.count({ where: { topic: 'accepted' } })).toBe(2);
  });

  serverTest('no statement autocommits after $disconnect() has rolled its transaction back', async () => {
    // Prisma does not close a pool that it was given, so the connection would still accept statements.
    const pool = new (require('pg').Pool)(poolConfig(db.url));
    const { PrismaClient } = require(generateClient('postgresql', { test: true }));
    const adapter = new (require('@prisma/adapter-pg').PrismaPg)(pool, { schema });
    const prisma = new PrismaClient({ adapter });
    const topic = randomUUID();
    let attemptCount = 0;
    try {
      await commitWork(db.once({ prisma }), async ({ enqueue }) => {
        enqueue(topic, null);
        if (++attemptCount === 1) await prisma.$disconnect();
      });
    } finally {
      await prisma.$disconnect();
      await pool.end();
    }
    expect([attemptCount, await db.prisma.outboxMessage.count({ where: { topic } })]).toEqual([2, 1]);
  });
}
