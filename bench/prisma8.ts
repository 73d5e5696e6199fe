// Compares the same calls on Prisma 7 and Prisma 8: statements sent, this process's CPU time, and latency.
import { randomUUID } from 'node:crypto';
import { createShop, poolConfig } from 'orderonce';
import { startFaultProxy } from 'orderonce/testing';
import { Pool } from 'pg';
import { startServer } from '../scripts/server';
import { readContractJson } from '../test/prisma8/contract';
import { createClient } from './client';
import { formatNumber, getMedian, printTable } from './statistics';
import { createBasket, createSeededDatabase } from './workload';

const ROUND_COUNT = 75;
const CALLS_PER_ROUND = 20;

async function connectPrisma8(url: string): Promise<any> {
  const contractJson = readContractJson();
  // The tests' client uses `require`, through which tsx would transpile Prisma 8 and slow it down.
  const { postgres, contractFromJson } = await import('../test/prisma8/load.mjs');
  const pool = new Pool(poolConfig(url));
  const client = postgres({
    contract: contractFromJson(contractJson),
    pg: pool,
    log: { info() {}, warn() {}, error() {} },
  });
  return Object.assign(client, { $disconnect: () => pool.end() });
}

const VERSIONS = {
  7: {
    connect: async (url: string): Promise<any> => createClient(url),
    createAccount: (tx: any, name: string) => tx.account.create({ data: { name } }),
    runTransaction: (client: any, work: unknown) => client.$transaction(work),
  },
  8: {
    connect: connectPrisma8,
    createAccount: (tx: any, name: string) => tx.orm.public.Account.create({ name }),
    runTransaction: (client: any, work: unknown) => client.transaction(work),
  },
};
type Version = (typeof VERSIONS)[7];

function createCalls(
  prisma: any,
  { createAccount, runTransaction }: Version,
): Record<string, () => Promise<unknown>> {
  const shop = createShop({ prisma });
  const signUp = (requestId: string) =>
    shop.once.run({ operation: 'signUp', requestId, input: null }, ({ tx }) => createAccount(tx, requestId));
  return {
    'A plain transaction with one insert': () =>
      runTransaction(prisma, (tx: any) => createAccount(tx, randomUUID())),
    'once.run with no query': () => shop.once.run({ operation: 'nothing', input: null }, () => null),
    'once.run with one insert': () => signUp(randomUUID()),
    'once.run replay': () => signUp('replayed'),
    placeOrder: () => shop.placeOrder(createBasket(), { requestId: randomUUID() }),
    'once.get': () => shop.once.get({ operation: 'signUp', requestId: 'replayed' }),
  };
}

/** Returns the mean CPU time and latency of a call, in microseconds. */
async function measureRound(call: () => Promise<unknown>, callCount = CALLS_PER_ROUND) {
  const [cpuBefore, startedAt] = [process.cpuUsage(), performance.now()];
  for (let index = 0; index < callCount; index++) {
    const result = await call();
    if (!result || Object(result).ok === false) throw new Error(`A call failed: ${JSON.stringify(result)}`);
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  return { cpu: (user + system) / callCount, latency: ((performance.now() - startedAt) * 1000) / callCount };
}

/** Each statement is one round trip. */
async function countStatements(url: string, version: Version, name: string): Promise<number> {
  const proxy = await startFaultProxy(url);
  const client = await version.connect(proxy.url);
  const call = createCalls(client, version)[name]!;
  await measureRound(call, 3);
  const countBefore = proxy.statements.length;
  await call();
  const count = proxy.statements.length - countBefore;
  await client.$disconnect();
  await proxy.stop();
  return count;
}

async function main(): Promise<void> {
  const server = await startServer('postgresql');
  const { url } = await createSeededDatabase(server.url);
  const contenders = await Array.fromAsync(Object.entries(VERSIONS), async ([major, version]) => {
    const client = await version.connect(url);
    return { major, version, client, calls: createCalls(client, version) };
  });
  const rows: string[][] = [];
  for (const name of Object.keys(contenders[0]!.calls)) {
    const rounds = contenders.map((): { cpu: number; latency: number }[] => []);
    // The versions alternate, so that a change in the machine's load affects both.
    for (let round = 0; round < ROUND_COUNT; round++)
      for (const [index, { calls }] of contenders.entries())
        rounds[index]!.push(await measureRound(calls[name]!));
    for (const [index, { major, version }] of contenders.entries()) {
      const medians = (['cpu', 'latency'] as const).map((key) =>
        getMedian(rounds[index]!.map((round) => round[key])),
      );
      rows.push([
        name,
        major,
        String(await countStatements(url, version, name)),
        ...medians.map((value) => formatNumber(value)),
      ]);
    }
  }
  printTable('One caller', ['Call', 'Prisma', 'Round trips', 'CPU µs', 'Latency µs'], rows);
  for (const { client } of contenders) await client.$disconnect();
  await server.stop();
}

void main();
