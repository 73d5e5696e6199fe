import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startTestDatabase } from 'orderonce/testing';
import { createClient } from '../support/create-client';
import { openSession, runSql } from '../support/create-database';
import { provider, serverTest, serverUrl } from '../support/database';
import { bookLastSeat, BOOKING_TABLE } from './booking';

const isPostgresql = provider === 'postgresql';

async function databaseExists(name: string): Promise<boolean> {
  const source = isPostgresql ? 'pg_database WHERE datname' : 'information_schema.schemata WHERE schema_name';
  return (await runSql(serverUrl!, `SELECT 1 FROM ${source} = '${name}'`)).length > 0;
}

function createMigrationsDirectory(sql: string) {
  const directory = mkdtempDisposableSync(join(tmpdir(), 'orderonce-migrations-'));
  mkdirSync(join(directory.path, '1_init'));
  writeFileSync(join(directory.path, '1_init/migration.sql'), sql);
  return directory;
}

test.each([
  [{ serverUrl: '' }, 'serverUrl must start with'],
  [{ serverUrl: 'sqlserver://127.0.0.1' }, 'serverUrl must start with'],
  [{ serverUrl: 'postgresql://127.0.0.1', dataDir: 'data' }, 'dataDir and port'],
  [{ serverUrl: 'mysql://127.0.0.1?database=shop' }, 'database parameter'],
])('%j is rejected before any connection', (options, expected) =>
  expect(startTestDatabase(options)).rejects.toThrow(expected),
);

if (provider !== 'sqlserver') {
  serverTest("Prisma's CLI finds every migration applied, also in the URL's schema", async () => {
    await using database = await startTestDatabase({
      serverUrl: `"${serverUrl}${isPostgresql ? '?schema=Shop' : ''}"`,
    });
    const env = { ...process.env, DATABASE_URL: database.url, CHECKPOINT_DISABLE: '1' };
    const command = ['node_modules/prisma/build/index.js', 'migrate', 'deploy'];
    expect((await promisify(execFile)('node', command, { env })).stdout).toContain('No pending migrations');
    expect(
      await runSql(database.url, `SELECT id FROM ${isPostgresql ? '"Shop"."Order"' : '`Order`'}`),
    ).toEqual([]);
  });

  serverTest("a race condition in the application's transaction is reproduced", async () => {
    using migrations = createMigrationsDirectory(BOOKING_TABLE);
    await using database = await startTestDatabase({ serverUrl, migrations: migrations.path });
    await using cleanup = new AsyncDisposableStack();
    const prisma = cleanup.adopt(createClient(database.url), (client) => client.$disconnect());
    const options = { maxWait: 30_000, timeout: 30_000 };
    const bookConcurrently = () => prisma.$transaction(bookLastSeat, options);
    await prisma.$transaction((tx) => bookLastSeat(tx, bookConcurrently), options);
    expect(await prisma.booking.count()).toBe(2);
  });

  serverTest('stop() drops the database despite an open transaction, and may be called twice', async () => {
    const database = await startTestDatabase({ serverUrl });
    const name = new URL(database.url).pathname.slice(1);
    const session = await openSession(database.url);
    await session.query('BEGIN; SELECT * FROM _prisma_migrations FOR UPDATE');
    expect(await databaseExists(name)).toBe(true);
    await database.stop();
    await database.stop();
    expect(await databaseExists(name)).toBe(false);
    await session.close();
  });

  serverTest('a failed migration is named in the error, and leaves no database', async () => {
    // Both servers put the database's name in this error.
    using migrations = createMigrationsDirectory(
      isPostgresql ? 'SELECT current_database()::text::int' : 'SELECT * FROM missing',
    );
    const message = await startTestDatabase({ serverUrl, migrations: migrations.path }).catch(String);
    expect(message).toContain('Migration 1_init failed');
    expect(await databaseExists(/orderonce_test_\w+/.exec(`${message}`)![0])).toBe(false);
  });
}
