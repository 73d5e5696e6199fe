import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Provider } from '../../src/store/driver';
import { startTestDatabase } from '../../src/testing';
import { readMigrations } from '../../src/testing/migrations';

export interface DatabaseOptions {
  /** A PostgreSQL schema for the tables, other than public. */
  schema?: string;
  /** `false` leaves the database empty. */
  migrate?: boolean;
}

export interface Database {
  url: string;
  drop(): Promise<void>;
}

/** The tables of application.prisma. */
export const APPLICATION_TABLES: Record<Provider, string> = {
  postgresql: `
    CREATE TABLE "Account" (id SERIAL PRIMARY KEY, name TEXT NOT NULL);
    CREATE UNIQUE INDEX "Account_name_key" ON "Account" (name);
    CREATE TABLE "Note" (id SERIAL PRIMARY KEY, "accountId" INT NOT NULL REFERENCES "Account", text TEXT NOT NULL);
    CREATE TABLE shop_items (item_id SERIAL PRIMARY KEY, code TEXT NOT NULL UNIQUE, serial BIGINT NOT NULL UNIQUE,
      tenant TEXT NOT NULL DEFAULT 'a', "in stock" INT, credits BIGINT NOT NULL DEFAULT 0,
      few SMALLINT NOT NULL DEFAULT 0 CHECK (few >= 0), weight FLOAT, updated_at TIMESTAMP(3) NOT NULL);
    CREATE TABLE "Booking" (id SERIAL PRIMARY KEY, status TEXT NOT NULL);
    CREATE TABLE "CartLine" (id SERIAL PRIMARY KEY, "userId" TEXT NOT NULL, sku TEXT NOT NULL, quantity INT NOT NULL);`,
  mysql: `
    CREATE TABLE Account (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(191) NOT NULL,
      UNIQUE INDEX Account_name_key (name)) CHARACTER SET utf8mb4;
    CREATE TABLE Note (id INT AUTO_INCREMENT PRIMARY KEY, accountId INT NOT NULL, text VARCHAR(191) NOT NULL,
      FOREIGN KEY (accountId) REFERENCES Account (id)) CHARACTER SET utf8mb4;
    CREATE TABLE shop_items (item_id INT AUTO_INCREMENT PRIMARY KEY, code VARCHAR(191) NOT NULL UNIQUE,
      serial BIGINT NOT NULL UNIQUE, tenant VARCHAR(191) NOT NULL DEFAULT 'a', \`in stock\` INT,
      credits BIGINT NOT NULL DEFAULT 0, few SMALLINT NOT NULL DEFAULT 0 CHECK (few >= 0), weight DOUBLE,
      updated_at DATETIME(3) NOT NULL) CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;
    CREATE TABLE Booking (id INT AUTO_INCREMENT PRIMARY KEY, status VARCHAR(191) NOT NULL);
    CREATE TABLE CartLine (id INT AUTO_INCREMENT PRIMARY KEY, userId VARCHAR(191) NOT NULL, sku VARCHAR(191) NOT NULL,
      quantity INT NOT NULL);`,
  sqlserver: `
    CREATE TABLE Account (id INT IDENTITY PRIMARY KEY, name NVARCHAR(400) NOT NULL CONSTRAINT Account_name_key UNIQUE);
    CREATE TABLE Note (id INT IDENTITY PRIMARY KEY, accountId INT NOT NULL REFERENCES Account, text NVARCHAR(1000) NOT NULL);
    CREATE TABLE shop_items (item_id INT IDENTITY PRIMARY KEY, code NVARCHAR(400) NOT NULL UNIQUE,
      serial BIGINT NOT NULL UNIQUE, tenant NVARCHAR(400) NOT NULL DEFAULT 'a', [in stock] INT,
      credits BIGINT NOT NULL DEFAULT 0, few SMALLINT NOT NULL DEFAULT 0 CHECK (few >= 0), weight FLOAT,
      updated_at DATETIME2 NOT NULL);
    CREATE TABLE Booking (id INT IDENTITY PRIMARY KEY, status NVARCHAR(400) NOT NULL);
    CREATE TABLE CartLine (id INT IDENTITY PRIMARY KEY, userId NVARCHAR(400) NOT NULL, sku NVARCHAR(400) NOT NULL,
      quantity INT NOT NULL);`,
};

export function getProvider(url: string | undefined): Provider {
  if (!url || /^postgres(ql)?:/.test(url)) return 'postgresql';
  if (/^(mysql|mariadb):/.test(url)) return 'mysql';
  if (url.startsWith('sqlserver:')) return 'sqlserver';
  throw new Error('A database URL must start with postgresql://, mysql:// or sqlserver://.');
}

/** Creates a database with orderonce's tables and the test application's: on a server, or embedded. */
export async function createDatabase(serverUrl?: string, options: DatabaseOptions = {}): Promise<Database> {
  const { schema, migrate = true } = options;
  const provider = getProvider(serverUrl);
  const database = await createEmptyDatabase(serverUrl);
  if (!migrate) return database;
  const migrations = readMigrations(join(__dirname, '../../prisma', provider, 'migrations'));
  const scripts = [...migrations.map(({ sql }) => sql), APPLICATION_TABLES[provider]];
  const selectSchema = schema
    ? `CREATE SCHEMA IF NOT EXISTS "${schema}"; SET LOCAL search_path = "${schema}";`
    : '';
  try {
    await runSql(database.url, ...scripts.map((sql) => selectSchema + sql));
  } catch (error) {
    await database.drop();
    throw error;
  }
  return database;
}

async function createEmptyDatabase(serverUrl: string | undefined): Promise<Database> {
  if (serverUrl && getProvider(serverUrl) === 'sqlserver') return createOnSqlServer(serverUrl);
  // The tests whose result depends on concurrent transactions are declared with `serverTest`.
  const { url, stop } = await startTestDatabase({ serverUrl, migrations: false, allowOverlap: true });
  return { url, drop: stop };
}

async function createOnSqlServer(serverUrl: string): Promise<Database> {
  const name = `orderonce_test_${randomBytes(6).toString('hex')}`;
  await runSql(serverUrl, `CREATE DATABASE ${name}`);
  // An orphaned transaction would block the drop.
  const endSessions = `ALTER DATABASE ${name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE`;
  return {
    url: replaceDatabaseName(serverUrl, name),
    drop: async () => void (await runSql(serverUrl, endSessions, `DROP DATABASE ${name}`)),
  };
}

/** The same server's URL for another database. */
export function replaceDatabaseName(url: string, name: string): string {
  if (getProvider(url) === 'sqlserver') {
    return `${url.replace(/;(database|initial catalog)=[^;]*|;$/gi, '')};database=${name}`;
  }
  return Object.assign(new URL(url), { pathname: `/${name}` }).href;
}

/** Runs scripts in order on a new connection, without Prisma. Returns the last one's rows. */
export async function runSql(url: string, ...scripts: string[]): Promise<Record<string, any>[]> {
  const session = await openSession(url);
  try {
    let rows: Record<string, any>[] = [];
    for (const sql of scripts) rows = await session.query(sql);
    return rows;
  } finally {
    await session.close();
  }
}

export interface Session {
  query(sql: string): Promise<Record<string, any>[]>;
  close(): Promise<void>;
}

/** Opens one driver connection, for instance to hold a lock. */
export async function openSession(url: string): Promise<Session> {
  const provider = getProvider(url);
  if (provider === 'postgresql') {
    const { Client } = require('pg') as typeof import('pg');
    const client = new Client(url).on('error', () => {});
    await client.connect();
    return { query: async (sql) => (await client.query(sql)).rows ?? [], close: () => client.end() };
  }
  if (provider === 'mysql') {
    const address = new URL(url.replace(/^mysql:/, 'mariadb:'));
    address.searchParams.set('multipleStatements', 'true');
    const connection = await require('mariadb').createConnection(address.href);
    connection.on('error', () => {});
    return { query: (sql) => connection.query(sql), close: () => connection.end() };
  }
  const { PrismaMssql } = require('@prisma/adapter-mssql') as typeof import('@prisma/adapter-mssql');
  const adapter = await new PrismaMssql(url).connect();
  return {
    query: async (sql) => (await adapter.underlyingDriver().request().batch(sql)).recordset ?? [],
    close: () => adapter.dispose(),
  };
}
