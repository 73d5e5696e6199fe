import { parseArgs } from 'node:util';
import { startFaultProxy } from 'orderonce/testing';
import { startServer, type Engine } from '../scripts/server';
import { createClient, type PrismaClient } from './client';
import { createSeededDatabase } from './workload';

const { values: options } = parseArgs({
  options: {
    engine: { type: 'string', default: 'postgresql' },
    /** Added to every round trip by a proxy. */
    'latency-ms': { type: 'string' },
    /** Adds a no-op query extension to the client. */
    extended: { type: 'boolean' },
    /** Multiplies the number of calls. */
    scale: { type: 'string', default: '1' },
  },
});

export const scaleCount = (callCount: number): number => Math.ceil(callCount * Number(options.scale));

/** Runs `benchmark` with a client configured by the command line. `url` is its seeded database, without the proxy. */
export async function runWithClient(
  benchmark: (prisma: PrismaClient, url: string) => Promise<void>,
): Promise<void> {
  const server = await startServer(options.engine as Engine);
  const { url } = await createSeededDatabase(server.url);
  const latencyMs = Number(options['latency-ms']);
  const proxy = latencyMs ? await startFaultProxy(url, { latencyMs, record: false }) : undefined;
  const client = createClient(proxy?.url ?? url);
  const extension = { query: { $allOperations: ({ args, query }: any) => query(args) } };
  await benchmark(options.extended ? (client.$extends(extension) as unknown as PrismaClient) : client, url);
  await client.$disconnect();
  await proxy?.stop();
  await server.stop();
}
