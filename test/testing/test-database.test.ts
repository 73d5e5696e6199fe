import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startTestDatabase } from 'orderonce/testing';
import { Client, Pool } from 'pg';
import { openSession, runSql } from '../support/create-database';

const execFileAsync = promisify(execFile);
const tempDirectory = mkdtempSync(join(tmpdir(), 'orderonce-'));
let database;

beforeAll(async () => {
  database = await startTestDatabase({ allowOverlap: true });
  await runSql(database.url, 'CREATE TABLE marks (name text)');
});

afterAll(async () => {
  await database.stop();
  rmSync(tempDirectory, { recursive: true });
});

function writeMigration(directory, name, sql) {
  mkdirSync(join(tempDirectory, directory, name), { recursive: true });
  writeFileSync(join(tempDirectory, directory, name, 'migration.sql'), sql);
  return join(tempDirectory, directory);
}

const findMarks = (name) => runSql(database.url, `SELECT name FROM marks WHERE name = '${name}'`);

test("prisma migrate deploy finds orderonce's migrations applied, each time it runs", async () => {
  const env = { ...process.env, DATABASE_URL: database.url, CHECKPOINT_DISABLE: '1' };
  for (let runIndex = 0; runIndex < 2; runIndex++) {
    const { stdout } = await execFileAsync(
      'node',
      ['node_modules/prisma/build/index.js', 'migrate', 'deploy'],
      {
        env,
      },
    );
    expect(stdout).toContain('No pending migrations');
  }
  expect(await runSql(database.url, 'SELECT * FROM "Order"')).toEqual([]);
});

test('each connection of a pool receives the results of its own queries, including errors', async () => {
  const pool = new Pool({ connectionString: database.url, max: 8 });
  const numbers = Array.from({ length: 400 }, (_, n) => n);
  const results = await Promise.all(
    numbers.map((n) =>
      pool.query(`SELECT ${n} + 0 / $1::int AS n`, [n % 7]).then(
        ({ rows }) => rows[0].n,
        (error) => error.code,
      ),
    ),
  );
  await pool.end();
  expect(results).toEqual(numbers.map((n) => (n % 7 === 0 ? '22012' : n)));
});

test('two connections may use the same prepared statement name', async () => {
  const clients = [new Client(database.url), new Client(database.url)];
  for (const client of clients) await client.connect();
  for (const n of [0, 1, 0, 1]) {
    const { rows } = await clients[n].query({ name: 's0', text: `SELECT ${n} + $1::int AS n`, values: [0] });
    expect(rows).toEqual([{ n }]);
  }
  for (const client of clients) await client.end();
});

test("a statement never joins another connection's transaction, which ends with its connection", async () => {
  const [first, second] = [await openSession(database.url), await openSession(database.url)];
  await first.query("BEGIN; INSERT INTO marks VALUES ('dropped')");
  const insert = second.query("INSERT INTO marks VALUES ('kept')");
  await first.query('SELECT 1');
  await first.close();
  await insert;
  await second.close();
  expect(await findMarks('dropped')).toHaveLength(0);
  expect(await findMarks('kept')).toHaveLength(1);
});

test.each([
  [
    'its own idle timeout',
    'SET LOCAL lock_timeout = 100; SET LOCAL idle_in_transaction_session_timeout = 200',
    5000,
  ],
  ['ten seconds, if it has no timeout', '', 20_000],
])('an orphaned transaction blocks others only for %s', async (_name, settings, withinMs) => {
  const orphan = await openSession(database.url);
  await orphan.query(`BEGIN; INSERT INTO marks VALUES ('orphan'); ${settings}`);
  const startTime = performance.now();
  expect(await findMarks('orphan')).toHaveLength(0);
  expect(performance.now() - startTime).toBeLessThan(withinMs);
  await expect(orphan.query('COMMIT')).rejects.toThrow(/terminat|not queryable/);
  await orphan.close();
});

test("a dataDir keeps its rows, and receives only the application's new migrations", async () => {
  const migrations = writeMigration('kept', '1_first', 'CREATE TABLE a (n int); INSERT INTO a VALUES (1)');
  const dataDir = join(tempDirectory, 'nested/data');
  const first = await startTestDatabase({ migrations, dataDir });
  await runSql(first.url, 'INSERT INTO a VALUES (2)');
  await expect(startTestDatabase({ migrations, dataDir })).rejects.toThrow('Another test database is using');
  await first.stop();

  writeMigration('kept', '2_second', 'INSERT INTO a VALUES (3)');
  const second = await startTestDatabase({ migrations, dataDir });
  const rows = await runSql(second.url, 'SELECT n FROM a ORDER BY n');
  await second.stop();
  expect(rows).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
});

test('a failed start unlocks its dataDir', async () => {
  const migrations = writeMigration('failed', '1_first', 'CREATE TABEL a ()');
  const dataDir = join(tempDirectory, 'failed-data');
  await expect(startTestDatabase({ migrations, dataDir })).rejects.toThrow('Migration 1_first failed');
  expect(readdirSync(dataDir).filter((name) => name.endsWith('.lock'))).toEqual([]);
});

test('the error names a migration that fails, or a directory without migrations', async () => {
  const migrations = writeMigration('broken', '1_typo', 'CREATE TABEL a ()');
  await expect(startTestDatabase({ migrations })).rejects.toThrow('Migration 1_typo failed: syntax error');
  await expect(startTestDatabase({ migrations: join(tempDirectory, 'absent') })).rejects.toThrow(
    /no .* in .*absent/,
  );
});
