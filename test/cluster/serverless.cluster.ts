import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { startServer, type Server } from '../../scripts/server';
import { startFaultProxy } from '../../src/testing';
import { createDatabase } from '../support/create-database';
import { createTestClient, stopAfterTest, createTestShop } from './cleanup';
import { ORDER_MUG, ONE_MUG, stockMugs, ORDER_METHODS } from './mugs';

function invokeFunction(url: string, method: (typeof ORDER_METHODS)[number], requestId: string) {
  const script = ['--require', require.resolve('tsx/cjs'), join(__dirname, 'invocation.ts')];
  const child = spawn(process.execPath, [...script, url, method, requestId], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  stopAfterTest({ stop: async () => child.kill('SIGKILL') });
  return { child, outcome: text(child.stdout).then((json) => JSON.parse(json)) };
}

// The server applies each transaction's own idle-in-transaction timeout.
const idleTimeoutMs = { placeOrder: 5000, 'once.run': 10_000 };

describe.each(['postgresql', 'mariadb'] as const)('on %s', (engine) => {
  let server: Server;
  beforeAll(async () => void (server = await startServer(engine)));
  afterAll(() => server.stop());

  async function createStockedDatabase(quantity: number): Promise<string> {
    const { url } = await createDatabase(server.url);
    await stockMugs(createTestShop(url), quantity);
    return url;
  }

  test('a new process for each request makes one order for each id', async () => {
    const url = await createStockedDatabase(2);
    const invokeDuplicates = (method: (typeof ORDER_METHODS)[number]) =>
      Promise.all(Array.from({ length: 3 }, () => invokeFunction(url, method, 'r1').outcome));
    for (const outcomes of await Promise.all(ORDER_METHODS.map(invokeDuplicates))) {
      expect(outcomes.map(({ replayed }) => replayed).toSorted()).toEqual([false, true, true]);
      expect(outcomes).toMatchObject(Array(3).fill({ ok: true, value: outcomes[0].value }));
    }
    expect(await createTestClient(url).order.count()).toBe(2);
  });

  test('a new client and shop for each request, each with a pool of one, never oversell', async () => {
    const url = await createStockedDatabase(10);
    const outcomes = await Promise.all(
      Array.from({ length: 40 }, (_, n) => {
        const id = n % 20;
        return ORDER_MUG[ORDER_METHODS[id % 2]!](createTestShop(url, { size: 1 }), { requestId: `r${id}` });
      }),
    );
    const results = outcomes.map((outcome) => (outcome.ok ? outcome.value.id : outcome.error.code));
    expect(results.slice(20)).toEqual(results.slice(0, 20));
    expect(results.filter((result) => result === 'insufficient_stock')).toHaveLength(20);
    expect(await createTestClient(url).order.count()).toBe(10);
  });

  test.each(ORDER_METHODS)(
    'a process frozen in %s loses its locks after the idle timeout, and sells nothing twice',
    async (method) => {
      const url = await createStockedDatabase(1);
      const proxy = stopAfterTest(await startFaultProxy(url));
      const lockBarrier = proxy.pause({ match: /StockLevel[^]*FOR (NO KEY )?UPDATE/, when: 'after' });
      const frozen = invokeFunction(proxy.url, method, 'frozen');
      await Promise.race([lockBarrier.reached, frozen.outcome]);
      frozen.child.kill('SIGSTOP');
      lockBarrier.release();

      const startedAt = performance.now();
      expect(await createTestShop(url).placeOrder(ONE_MUG)).toMatchObject({ ok: true });
      const waitedMs = Math.round(performance.now() - startedAt);
      process.stderr.write(`${engine}, frozen in ${method}: the next order waited ${waitedMs} ms\n`);
      expect(waitedMs).toBeGreaterThan(idleTimeoutMs[method] / 2);
      expect(waitedMs).toBeLessThan(idleTimeoutMs[method] + 3000);

      // It resumes with a stale reply, in which the mug is in stock.
      frozen.child.kill('SIGCONT');
      expect(await frozen.outcome).toMatchObject({ ok: false, error: { code: 'insufficient_stock' } });
      expect(await createTestClient(url).order.count()).toBe(1);
      expect(await createTestShop(url).audit()).toEqual({ ok: true, problems: [] });
    },
  );
});
