// The rates and durations are under test, so these need real delays.
import { setTimeout as delay } from 'node:timers/promises';
import { createBarrier, getOutcomeCode, mapRange } from '../shop/catalogue';
import { serverTest, useDatabase } from '../support/database';

const db = useDatabase();

/** Calls that each hold one of two connections for 50 ms, so that at most 40 are served per second. */
function createService(operation, timeoutMs) {
  const once = db.once({ prisma: db.connect({ size: 2 }), timeoutMs });
  const startedIds = new Set<string>();
  const call = (requestId): Promise<string> =>
    once
      .run({ operation, input: null, requestId }, () => (startedIds.add(requestId), delay(50)))
      .then(getOutcomeCode, (error) => error.code);
  return {
    call,
    startedIds,
    countRecords: () => db.prisma.idempotencyRecord.count({ where: { operation } }),
  };
}

const countCode = (codes, code) => codes.filter((actual) => actual === code).length;

serverTest('the calls of a burst that would exceed timeoutMs are shed early, and never start', async () => {
  const { call, startedIds, countRecords } = createService('burst', 10_000);
  const completionOrder: string[] = [];
  const codes = await mapRange(2000, (index) =>
    call(`r${index}`).then((code) => (completionOrder.push(code), code)),
  );

  expect(new Set(codes)).toEqual(new Set(['ok', 'overloaded']));
  expect([startedIds.size, await countRecords()]).toEqual(Array(2).fill(countCode(codes, 'ok')));
  // The earliest calls were served, and most of the others were shed before the last one completed.
  expect(new Set(codes.slice(0, 50))).toEqual(new Set(['ok']));
  expect(countCode(completionOrder.slice(completionOrder.lastIndexOf('ok') - 20), 'overloaded')).toBeLessThan(
    500,
  );
  expect(countCode(completionOrder.slice(1000), 'ok')).toBeGreaterThan(20);
});

serverTest(
  'under sustained overload calls keep being served, and the queue is short when it ends',
  async () => {
    const { call, countRecords } = createService('sustained', 30_000);
    const [codes, firstShed] = [[] as string[], createBarrier()];
    const calls: Promise<unknown>[] = [];
    const loadTimer = setInterval(() => {
      for (let count = 0; count < 20; count++) {
        calls.push(
          call(`r${calls.length}`).then(
            (code) => (codes.push(code), code === 'overloaded' && firstShed.open()),
          ),
        );
      }
    }, 50);
    await firstShed.opened;
    await delay(3000);
    const servedBefore = countCode(codes, 'ok');
    await delay(2000);
    clearInterval(loadTimer);

    expect(countCode(codes, 'ok') - servedBefore).toBeGreaterThan(20);
    // A second of work is 40 calls, and ten more have or await a connection.
    expect(calls.length - codes.length).toBeLessThan(80);
    await Promise.all(calls);
    expect(await call('after')).toBe('ok');
    expect([new Set(codes), await countRecords()]).toEqual([
      new Set(['ok', 'overloaded']),
      countCode(codes, 'ok') + 1,
    ]);
  },
);

serverTest('closed-loop callers are never shed, however long the queue', async () => {
  const { call } = createService('steady', 30_000);
  const codes = await mapRange(100, async (caller) => [
    await call(`${caller}a`),
    await call(`${caller}b`),
    await call(`${caller}c`),
  ]);
  expect(new Set(codes.flat())).toEqual(new Set(['ok']));
});
