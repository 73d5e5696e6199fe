// Times stock.take against a loop of conditional updates, interleaved, inside the same kind of transaction.
//   npm run with-server -- postgresql npx tsx bench/stock.ts
import { createOnce, createStock } from 'orderonce';
import { createClient } from './client';
import { formatNumber, getMedian } from './statistics';
import { createDatabase } from '../test/support/create-database';
import { provider, serverUrl } from '../test/support/environment';

const ROUNDS_BY_LINE_COUNT = { 1: 200, 20: 30, 1000: 3 };

async function main(): Promise<void> {
  const database = await createDatabase(serverUrl);
  const prisma = createClient(database.url);
  try {
    await prisma.item.createMany({
      data: Array.from({ length: 5000 }, (_, serial) => ({ serial, stock: 1e9 })),
    });
    const extended = prisma.$extends({ query: { $allOperations: ({ args, query }) => query(args) } });
    const table: object[] = [];
    for (const client of [prisma, extended as unknown as typeof prisma]) {
      for (const [size, rounds] of Object.entries(ROUNDS_BY_LINE_COUNT)) {
        const kind = client === prisma ? 'plain' : 'extended';
        table.push({
          client: kind,
          lines: Number(size),
          ...(await compareLatency(client, Number(size), rounds)),
        });
      }
    }
    console.table(table);
  } finally {
    await prisma.$disconnect();
    await database.drop();
  }
}

/** Returns the median latency in ms of `stock.take` and of the loop. */
async function compareLatency(
  prisma: ReturnType<typeof createClient>,
  size: number,
  rounds: number,
): Promise<object> {
  const once = createOnce({ prisma, provider });
  const stock = createStock({ once, model: 'item', key: 'id', column: 'stock' });
  const lines = Array.from({ length: size }, (_, index) => ({
    id: index * 5 + 1,
    quantity: (index % 3) + 1,
  }));
  const times = { take: [] as number[], loop: [] as number[] };
  for (let round = 0; round < rounds; round++) {
    for (const name of ['take', 'loop'] as const) {
      await once.run({ operation: name, input: null }, async (context) => {
        const startedAt = performance.now();
        if (name === 'take' && !(await stock.within(context).take(lines)).ok)
          throw new Error('stock.take was refused.');
        for (const { id, quantity } of name === 'loop' ? lines : []) {
          const where = { id, stock: { gte: quantity } };
          const { count } = await context.tx.item.updateMany({
            where,
            data: { stock: { decrement: quantity } },
          });
          if (count !== 1) throw new Error(`Insufficient stock of item ${id}.`);
        }
        times[name].push(performance.now() - startedAt);
      });
    }
  }
  return { take: formatNumber(getMedian(times.take)), loop: formatNumber(getMedian(times.loop)) };
}

void main();
