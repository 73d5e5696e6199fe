import { createShop, type ShopOptions } from '../../src';
import { createClient, type ClientOptions, type PrismaClient } from '../support/create-client';
import { getProvider } from '../support/create-database';

const cleanups: (() => Promise<unknown>)[] = [];

// Newest first, so that a client disconnects before its server stops.
afterEach(async () => {
  for (const cleanUp of cleanups.splice(0).toReversed()) await cleanUp();
});

/** Stops a server, route or proxy when the test ends. */
export function stopAfterTest<Resource extends { stop(): Promise<unknown> }>(resource: Resource): Resource {
  cleanups.push(() => resource.stop());
  return resource;
}

/** A client that is disconnected when the test ends. */
export function createTestClient(url: string, options?: ClientOptions): PrismaClient {
  const prisma = createClient(url, options);
  cleanups.push(() => prisma.$disconnect());
  return prisma;
}

export function createTestShop(
  url: string,
  options?: ClientOptions,
  settings?: Partial<ShopOptions<PrismaClient>>,
) {
  return createShop({ prisma: createTestClient(url, options), provider: getProvider(url), ...settings });
}
