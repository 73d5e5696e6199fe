import { createOnce, createShop } from '../../src';
import { startFaultProxy, type FaultProxy, type FaultProxyOptions } from '../../src/testing';
import { addPrisma7Calls, createPrisma8Client } from '../prisma8/client';
import { createClient, type ClientOptions, type PrismaClient } from './create-client';
import { createDatabase, type Database, type DatabaseOptions } from './create-database';
import { embedded, prisma8, provider, schema, serverUrl, store } from './environment';

export { embedded, prisma8, provider, schema, serverUrl, store };

/** A test that needs transactions to overlap. The embedded database runs one at a time, so it skips these. */
export const serverTest: jest.It = embedded ? test.skip : test;

/** A test that needs `db.proxy()`. It is skipped on SQL Server, whose protocol the proxy does not implement. */
export const proxyTest: jest.It = provider === 'sqlserver' ? test.skip : test;

/** A test of calls that Prisma 8 does not have. It is not defined there. */
export const prisma7Test: jest.It = prisma8 ? ((() => {}) as unknown as jest.It) : test;

/** What the client under test throws for a unique violation. */
export const UNIQUE_VIOLATION = prisma8 ? { sqlState: '23505' } : { code: 'P2002' };

type Settings = Partial<Parameters<typeof createShop<PrismaClient>>[0]>;

/** Creates a database for this test file. Its clients and proxies are closed after the file. */
export function useDatabase(options: DatabaseOptions = {}) {
  const clients: PrismaClient[] = [];
  const proxies: FaultProxy[] = [];
  let database: Database | undefined;
  let observer: PrismaClient | undefined;

  beforeAll(async () => {
    database = await createDatabase(serverUrl, { schema, ...options });
  }, 120_000);

  afterAll(async () => {
    // Proxies first: a pool cannot end while an unresponsive connection is checked out.
    await Promise.all(proxies.map((proxy) => proxy.stop()));
    await Promise.allSettled(clients.map((client) => client.$disconnect()));
    await database?.drop();
  }, 120_000);

  const db = {
    get url(): string {
      if (!database) throw new Error('The database exists only inside tests and hooks.');
      return database.url;
    },
    /** A client that the code under test does not use, for counting rows. */
    get prisma(): PrismaClient {
      return (observer ??= closeAfterFile(
        createClient(db.url, { schema: options.schema ?? schema, plain: true, size: 4 }),
      ));
    },
    connect({ url, ...rest }: ClientOptions & { url?: string } = {}): PrismaClient {
      if (prisma8) return closeAfterFile(addPrisma7Calls(createPrisma8Client(url ?? db.url, rest)));
      return closeAfterFile(createClient(url ?? db.url, { schema: options.schema ?? schema, ...rest }));
    },
    closeAfterFile,
    shop: (settings: Settings = {}) => createShop(applyDefaults(settings)),
    once: (settings: Settings = {}) => createOnce(applyDefaults(settings)),
    async proxy(proxyOptions?: FaultProxyOptions): Promise<FaultProxy> {
      const proxy = await startFaultProxy(db.url, proxyOptions);
      proxies.push(proxy);
      return proxy;
    },
  };

  function closeAfterFile(client: PrismaClient): PrismaClient {
    clients.push(client);
    return client;
  }

  function applyDefaults(settings: Settings): Parameters<typeof createShop<PrismaClient>>[0] {
    return { provider, ...(store && { store }), ...settings, prisma: settings.prisma ?? db.connect() };
  }

  return db;
}
