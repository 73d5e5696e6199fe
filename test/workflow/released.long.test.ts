import { join } from 'node:path';
import { provider, useDatabase } from '../support/database';
import { checkOutRelease } from '../upgrade/released';
import { ageWorkflows, HOUR_MS, EMPTY_REPORT, OUTCOME_UNKNOWN } from './support';

const db = useDatabase();

test('a running 0.1.0 process modifies neither a running nor a dead workflow', async () => {
  const releasedOnce = require(join(checkOutRelease(), 'src')).createOnce({
    prisma: db.connect({ plain: true }),
    provider,
  });
  let isDown = true;
  const workflow = db
    .once()
    .workflow('checkout', (_, step) => step.call('pay', () => (isDown ? Promise.reject(new Error()) : 1)));
  const send = (requestId) =>
    expect(workflow.run(null, { requestId })).rejects.toMatchObject(OUTCOME_UNKNOWN);
  await send('dead');
  await ageWorkflows(db.prisma, 24 * HOUR_MS);
  await send('dead');
  await send('alive');
  const readRows = () =>
    Promise.all([
      db.prisma.onceWorkflow.findMany({ orderBy: { id: 'asc' } }),
      db.prisma.idempotencyRecord.findMany({ orderBy: { requestId: 'asc' } }),
    ]);
  const before = await readRows();
  expect(before[0].map(({ state }) => state).toSorted()).toEqual(['dead', 'running']);

  const handler = jest.fn();
  for (const { id, requestId } of before[0]) {
    const request = { operation: 'checkout', requestId };
    await expect(releasedOnce.get(request)).rejects.toThrow('JSON');
    await expect(releasedOnce.abandon(request)).rejects.toThrow('JSON');
    await expect(releasedOnce.run({ ...request, input: null }, handler)).rejects.toThrow('JSON');
    expect(await releasedOnce.retryDeadLetter(id)).toBe(false);
  }
  await releasedOnce.drainOutbox(handler);
  await releasedOnce.prune({ before: new Date('2999-01-01') });
  expect([await readRows(), handler.mock.calls]).toEqual([before, []]);

  isDown = false;
  expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, finished: 1 });
  expect(await releasedOnce.get({ operation: 'checkout', requestId: 'alive' })).toMatchObject({
    ok: true,
    value: 1,
  });
});
