import { diagnose } from '../../src/dialects/diagnose';
import { provider, useDatabase } from '../support/database';

const db = useDatabase();

const TWO_PARAMETERS = {
  postgresql: 'SELECT $1::int, $2::int',
  mysql: 'SELECT ?, ?',
  sqlserver: 'SELECT @P1, @P2',
};

/** Runs a callback that must fail, and counts how often it ran. */
async function runFailingCallback(callback: (tx) => Promise<unknown>) {
  let runCount = 0;
  const error = await db
    .once()
    .run({ operation: 'broken', input: null }, async ({ tx }) => void (await callback((runCount++, tx))))
    .catch((thrown) => thrown);
  return { runCount, diagnosis: diagnose(error), name: error.name };
}

const FAILED_ONCE = { runCount: 1, diagnosis: 'permanent', name: 'PrismaClientKnownRequestError' };

test('a raw query with too few parameters is not retried', async () => {
  expect(await runFailingCallback((tx) => tx.$queryRawUnsafe(TWO_PARAMETERS[provider], 1))).toEqual(
    FAILED_ONCE,
  );
});

test('a query on a transaction that has ended is diagnosed as permanent', async () => {
  let endedTx;
  await db.prisma.$transaction(async (tx) => void (endedTx = tx), { maxWait: 30_000 });
  const error = await endedTx.account.count().catch((thrown) => thrown);
  expect([error.code, diagnose(error)]).toEqual(['P2028', 'permanent']);
});

if (provider === 'postgresql') {
  test.each(['XX000', '08P01', '45001'])("PostgreSQL's own ERROR %s is not retried", async (state) => {
    const raise = `DO $$ BEGIN RAISE 'authentication failed' USING ERRCODE = '${state}'; END $$`;
    expect(await runFailingCallback((tx) => tx.$executeRawUnsafe(raise))).toEqual(FAILED_ONCE);
  });
}
