// Injects faults, disconnects, and prints the time from then until it exits. It never calls exit().
import { createShop } from '../../src';
import { startFaultProxy } from '../../src/testing';
import { createClient } from '../support/create-client';
import { getProvider } from '../support/create-database';

async function main({ url, schema, sku }): Promise<void> {
  const proxy = await startFaultProxy(url);
  const prisma = createClient(proxy.url, { schema, silenceMs: 2400 });
  // Far longer than the test waits, so that a leaked timer fails it.
  const shop = createShop({ prisma, provider: getProvider(url), timeoutMs: 600_000 });
  const order = { customer: { id: '42' }, lines: [{ sku, quantity: 1 }] };
  const results: string[] = [];
  const recordResult = (call) =>
    call.then(
      (outcome) => results.push(outcome.ok && proxy.fired ? 'ok' : 'no fault, or refused'),
      (error) => results.push(error.code ?? error.message),
    );

  for (const how of ['close', 'reset', 'silence', 'half-open', 'cut'] as const) {
    proxy.dropNextCommitReply({ how });
    await recordResult(shop.placeOrder(order));
  }

  proxy.inject({ match: 'ROLLBACK', how: 'reset' });
  await recordResult(
    shop.once.run({ operation: 'fail', input: null }, () => Promise.reject(new Error('callback error'))),
  );

  // Aborted while the connection is unresponsive, and then while backing off from an outage.
  for (const fault of [{ how: 'silence' }, { stayDown: true }] as const) {
    const controller = new AbortController();
    void proxy.dropNextCommitReply(fault).reached.then(() => setTimeout(() => controller.abort(), 100));
    await recordResult(shop.placeOrder(order, { signal: controller.signal }));
  }

  await proxy.stop();
  await prisma.$disconnect();
  const disconnectedAt = performance.now();
  process.on('exit', () =>
    console.log(JSON.stringify({ results, exitDelayMs: performance.now() - disconnectedAt })),
  );
}

void main(JSON.parse(process.argv[2]!));
