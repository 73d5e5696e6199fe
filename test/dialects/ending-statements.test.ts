import { randomUUID } from 'node:crypto';
import { sql, getValue } from '../shop/catalogue';
import { runSql } from '../support/create-database';
import { provider, useDatabase } from '../support/database';

const db = useDatabase();
let once;

beforeAll(async () => {
  once = db.once();
  if (provider !== 'mysql') return;
  await runSql(
    db.url,
    'CREATE PROCEDURE wipe() BEGIN IF TRUE THEN TRUNCATE TABLE Note; END IF; END',
    'CREATE PROCEDURE `wipe-all`() TRUNCATE TABLE Note',
    'CREATE PROCEDURE noop() DO 1',
    "CREATE PROCEDURE after_quote() BEGIN DO 'Ana''s order'; COMMIT; END",
    'CREATE PROCEDURE between_names() BEGIN CALL `noop`(); COMMIT; DELETE FROM `Note`; END',
    'CREATE PROCEDURE wipe_too() CALL `wipe`()',
    "CREATE PROCEDURE harmless() BEGIN DECLARE `drop` TEXT DEFAULT 'COMMIT'; DO TRUNCATE(1.5, 0); END",
  );
});

const STATEMENTS = {
  postgresql: {
    rejected: [
      'COMMIT',
      ' end;',
      'ABORT',
      'rollback work',
      "SELECT ';'; /* done */ COMMIT",
      '/* a /* b */ c */ COMMIT',
      "/* /* */ ' */ COMMIT",
      "-- a\u2028'\nCOMMIT",
      "SELECT $é$ ' $é$; COMMIT",
      "PREPARE TRANSACTION 'x'",
    ],
    allowed: [
      "SELECT '; COMMIT'",
      'SELECT $a$; END $a$',
      'SELECT CASE WHEN true THEN 1 END',
      sql('TRUNCATE "Note"'),
      'SELECT 1 -- ; COMMIT',
    ],
  },
  mysql: {
    rejected: [
      'TRUNCATE Note',
      '/* tidy up */ truncate table Note',
      '/*!50000 TRUNCATE Note */',
      'CREATE TABLE Scratch (id INT)',
      'ALTER TABLE Note COMMENT "x"',
      'LOCK TABLES Note WRITE',
      'ANALYZE TABLE Note',
      'COMMIT',
      'ROLLBACK',
      'START TRANSACTION',
      'SET autocommit = 1',
      'SET STATEMENT max_statement_time = 9 FOR TRUNCATE Note',
      "EXECUTE IMMEDIATE 'TRUNCATE Note'",
      '--\n-- Empty it\n--\nTRUNCATE Note',
      'CALL wipe()',
      'CALL after_quote()',
      'call Wipe_Too',
      'CALL`wipe-all`()',
      'CALL between_names()',
      'CALL no_such_procedure()',
      'SET `autocommit` = 1',
    ],
    allowed: [
      "SELECT '; TRUNCATE Note'",
      '(SELECT 1)',
      '--\nSELECT id\nFROM Note',
      "SELECT 1 AS `a;b`, 2 AS `it's`",
      'CALL `noop`()',
      'DO 1 # ; COMMIT',
      'SET @a = 1',
      'CALL harmless()',
      'CREATE TEMPORARY TABLE Scratch2 (id INT)',
    ],
  },
  sqlserver: {
    rejected: ['COMMIT', 'SELECT 1 ROLLBACK TRANSACTION'],
    allowed: ["SELECT 'COMMIT' AS [commit]"],
  },
}[provider];

const countCommittedRows = async (name) => [
  await db.prisma.account.count({ where: { name: { startsWith: name } } }),
  await db.prisma.idempotencyRecord.count({ where: { requestId: name } }),
];

/** Writes before and after the statement, whatever it throws, and then fails. */
const runBetweenWrites = (name, statement) =>
  once.run({ operation: 'tidy', input: null, requestId: name }, async ({ tx }) => {
    await tx.account.create({ data: { name } });
    const error = await statement(tx).then(
      () => new Error('It ran.'),
      (thrown) => thrown,
    );
    await tx.account.create({ data: { name: `${name} after` } });
    throw error;
  });

test.each(STATEMENTS.rejected)(
  '%s is not sent, so the request still rolls back atomically',
  async (statement) => {
    const name = randomUUID();
    await expect(runBetweenWrites(name, (tx) => tx.$executeRawUnsafe(statement))).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining("end the request's transaction"),
    });
    expect(await countCommittedRows(name)).toEqual([0, 0]);
  },
);

test('COMMIT is also rejected in tagged templates, in queries and through once.prisma', async () => {
  for (const statement of [
    (tx) => tx.$executeRaw`COMMIT`,
    (tx) => tx.$queryRaw`COMMIT`,
    () => once.prisma.$queryRawUnsafe('COMMIT'),
  ]) {
    const name = randomUUID();
    await expect(runBetweenWrites(name, statement)).rejects.toMatchObject({ code: 'invalid_input' });
    expect(await countCommittedRows(name)).toEqual([0, 0]);
  }
});

test.each(STATEMENTS.allowed)('%s is sent, and leaves the transaction open', async (statement) => {
  const name = randomUUID();
  await expect(runBetweenWrites(name, (tx) => tx.$executeRawUnsafe(statement))).rejects.toThrow('It ran.');
  expect(await countCommittedRows(name)).toEqual([0, 0]);
});

test('a claim that was committed without its result is not mistaken for a pruned record', async () => {
  const request = { operation: 'tidy', input: null, requestId: randomUUID() };
  getValue(await once.run(request, () => 1));
  await db.prisma.idempotencyRecord.updateMany({
    where: { requestId: request.requestId },
    data: { outcome: null },
  });
  await expect(once.run(request, () => 2)).rejects.toMatchObject({
    code: 'invalid_result',
    message: expect.stringContaining('half done'),
  });
});

test('a statement with a literal of 12 MB, or with thousands of unclosed quotes, is scanned in linear time', async () => {
  const runWithCommit = (text) =>
    runBetweenWrites(randomUUID(), (tx) => tx.$executeRawUnsafe(`${text}; COMMIT`));
  await expect(runWithCommit(`SELECT '${'x'.repeat(12e6)}'`)).rejects.toMatchObject({
    code: 'invalid_input',
  });
  // The database's own syntax error. A scan that backtracked to each opening delimiter would time the test out.
  await expect(runWithCommit(`SELECT ${'/* '.repeat(1e6)}`)).rejects.toMatchObject({ code: 'P2010' });
});
