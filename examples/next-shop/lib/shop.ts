import { PrismaPg } from '@prisma/adapter-pg';
import { createShop, poolConfig, type Shop } from 'orderonce';
import { PrismaClient } from '@/generated/prisma/client';
import { getDemo, recordEvent } from './demo';

// Next.js loads a module once for each bundle, and the process should have one pool.
const cache = globalThis as { backend?: { prisma: PrismaClient; shop: Shop<PrismaClient> } };

/** Created on first use, so that `next build` needs no database. */
export function backend(): { prisma: PrismaClient; shop: Shop<PrismaClient> } {
  if (!cache.backend) {
    const prisma = new PrismaClient({ adapter: new PrismaPg(poolConfig(process.env.DATABASE_URL)) });
    // Well below the form's 30-second timeout, so that the server responds first.
    const shop = createShop({
      prisma,
      provider: 'postgresql',
      timeoutMs: 10_000,
      onEvent: getDemo() && recordEvent,
    });
    cache.backend = { prisma, shop };
  }
  return cache.backend;
}
