// The durations are under test, so this needs real delays.
import { setTimeout as delay } from 'node:timers/promises';
import { DeadlockGate } from '../../src/scheduling/deadlock-gate';
import { mapRange } from '../shop/catalogue';

test('no call is shed because of slow attempts while earlier calls still deadlock', async () => {
  let remainingDeadlockCount = 6;
  async function runAttempt({ resolve }, releasePermit) {
    if (remainingDeadlockCount-- > 0) {
      await delay(1000);
      gate.recordConflict(1000);
    }
    resolve('served');
    releasePermit();
  }
  const gate = new DeadlockGate<any>(runAttempt, () => {});

  const enqueueCall = (resolve) => {
    const enqueuedAt = performance.now();
    const call = { timeoutMs: 30_000, deadline: enqueuedAt + 30_000, shed: () => resolve('overloaded') };
    gate.join({ call, enqueuedAt, resolve });
  };
  expect(new Set(await mapRange(60, () => new Promise(enqueueCall)))).toEqual(new Set(['served']));
});
