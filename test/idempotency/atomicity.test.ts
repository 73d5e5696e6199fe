import { randomUUID } from 'node:crypto';
import { createBarrier, createEventRecorder, mapRange, getValue } from '../shop/catalogue';
import {
  provider,
  proxyTest,
  serverTest,
  prisma7Test,
  prisma8,
  UNIQUE_VIOLATION,
  useDatabase,
} from '../support/database';

const db = useDatabase();
let once, name, request;
beforeAll(async () => {
  once = db.once();
  await db.prisma.account.create({ data: { name: 'taken' } });
});
beforeEach(() => {
  name = randomUUID();
  request = { operation: 'write', input: null, requestId: name };
});

const runNestedWrite = (tx, suffix = '') =>
  tx.account.create({ data: { name: name + suffix, notes: { create: [{ text: name }, { text: name }] } } });
const violateUniqueKey = (tx) => tx.account.create({ data: { name: 'taken' } });
const NO_ROWS = { accounts: 0, notes: 0, records: 0, messages: 0 };

const countCommittedRows = async () => ({
  accounts: await db.prisma.account.count({ where: { name: { startsWith: name } } }),
  notes: await db.prisma.note.count({ where: { text: name } }),
  records: await db.prisma.idempotencyRecord.count({ where: { requestId: name } }),
  messages: await db.prisma.outboxMessage.count({ where: { requestId: name } }),
});

test.each([
  ['an error', new Error('Declined')],
  ["Next's redirect", Object.assign(new Error('NEXT_REDIRECT'), { digest: 'NEXT_REDIRECT;push;/done;307;' })],
  ["another service's connection error", Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' })],
  ['undefined', undefined],
])(
  'a callback that throws %s commits nothing, is not retried, and the thrown value propagates unchanged',
  async (_, thrown) => {
    const callback = jest.fn(async ({ tx, enqueue }) => {
      await runNestedWrite(tx);
      enqueue('welcome', {});
      throw thrown;
    });
    await expect(once.run(request, callback)).rejects.toBe(thrown);
    expect([await countCommittedRows(), callback.mock.calls.length]).toEqual([NO_ROWS, 1]);
  },
);

test('a callback that swallows a database error commits nothing, and is not reported as a success', async () => {
  const swallowing = async ({ tx }) => {
    await runNestedWrite(tx);
    await violateUniqueKey(tx).catch(() => {});
    await runNestedWrite(tx, '-after').catch(() => {});
    return 'fine';
  };
  await expect(once.run(request, swallowing)).rejects.toMatchObject(UNIQUE_VIOLATION);
  expect(await countCommittedRows()).toEqual(NO_ROWS);
});

test('a callback may catch findUniqueOrThrow finding nothing', async () => {
  const callback = async ({ tx }) =>
    void (await tx.account.findUniqueOrThrow({ where: { name } }).catch(() => runNestedWrite(tx)));
  getValue(await once.run(request, callback));
  expect(await countCommittedRows()).toMatchObject({ accounts: 1, notes: 2, records: 1 });
});

test('a write that the callback did not await still commits atomically', async () => {
  getValue(await once.run(request, ({ tx }) => void runNestedWrite(tx).then(() => {})));
  expect(await countCommittedRows()).toMatchObject({ accounts: 1, notes: 2, records: 1 });
});

// Its parent row outlives a ROLLBACK, so no foreign key would stop its second statement from leaking.
const addNote = (tx) =>
  tx.account.update({ where: { name: 'taken' }, data: { notes: { create: { text: name } } } });

/** A client of one connection, paused between the two statements of its next nested write. */
async function pauseInNestedWrite(settings = {}) {
  const proxy = await db.proxy();
  const prisma = db.connect({ url: proxy.url, size: 1, plain: true });
  const barrier = proxy.pause({ match: /SELECT .*Account/, when: 'after' });
  // The pool's one connection is free again only when all that the callback started has ended.
  return {
    barrier,
    testOnce: db.once({ prisma, ...settings }),
    waitForIdlePool: () => prisma.account.count(),
  };
}

proxyTest('a nested write that outlives the deadline commits nothing', async () => {
  const { barrier, testOnce, waitForIdlePool } = await pauseInNestedWrite({
    timeoutMs: 3000,
    maxAttempts: 1,
  });
  await expect(testOnce.run(request, async ({ tx }) => void (await addNote(tx)))).rejects.toMatchObject({
    code: 'outcome_unknown',
  });
  expect(barrier.fired).toBe(true);
  barrier.release();
  await waitForIdlePool();
  expect(await countCommittedRows()).toEqual(NO_ROWS);
});

proxyTest('a nested write that outlives an abort commits nothing', async () => {
  const [{ barrier, testOnce, waitForIdlePool }, controller] = [
    await pauseInNestedWrite(),
    new AbortController(),
  ];
  const running = testOnce.run(
    { ...request, signal: controller.signal },
    async ({ tx }) => void (await addNote(tx)),
  );
  await barrier.reached;
  controller.abort();
  await expect(running).rejects.toMatchObject({ code: 'outcome_unknown' });
  barrier.release();
  await waitForIdlePool();
  expect(await countCommittedRows()).toEqual(NO_ROWS);
});

proxyTest('when one promise of a Promise.all rejects, the writes of the others are rolled back', async () => {
  const { barrier, testOnce, waitForIdlePool } = await pauseInNestedWrite();
  const failing = barrier.reached.then(() => {
    setImmediate(barrier.release);
    throw new Error('Declined');
  });
  // Prisma 8 rejects a second nested write on one `tx` while the first is running.
  const callback = async ({ tx }) =>
    void (await Promise.all([addNote(tx), addNote(prisma8 ? testOnce.prisma : tx), failing]));
  await expect(testOnce.run(request, callback)).rejects.toThrow('Declined');
  await waitForIdlePool();
  expect(await countCommittedRows()).toEqual(NO_ROWS);
});

test('a callback that never returns is rolled back when its call ends', async () => {
  const [controller, written] = [new AbortController(), createBarrier()];
  const hanging = once.run({ ...request, signal: controller.signal }, async ({ tx }) => {
    await runNestedWrite(tx);
    written.open();
    await new Promise(() => {});
  });
  await written.opened;
  controller.abort();
  await expect(hanging).rejects.toMatchObject({ code: 'outcome_unknown' });
  expect(await once.run(request, () => 'second')).toMatchObject({ value: 'second', replayed: false });
  expect(await countCommittedRows()).toEqual({ ...NO_ROWS, records: 1 });
});

prisma7Test('a savepoint rolls back its own writes and messages, and not concurrent ones', async () => {
  const outcome = await once.run(request, async ({ tx, enqueue }) => {
    const failing = tx.$transaction(async (inner) => {
      await runNestedWrite(inner, '-undone');
      enqueue('undone', {});
      await violateUniqueKey(inner);
    });
    const [code] = await Promise.all([failing.catch((error) => error.code), runNestedWrite(tx)]);
    await tx.$transaction([runNestedWrite(tx, '-listed'), violateUniqueKey(tx)]).catch(() => {});
    await tx.$transaction(async () => enqueue('kept', {}));
    return code;
  });
  expect([outcome.value, await countCommittedRows()]).toEqual([
    'P2002',
    { accounts: 1, notes: 2, records: 1, messages: 1 },
  ]);
});

serverTest(
  'a deadlock is retried even if the callback swallows it, and nothing leaks from the victim',
  async () => {
    const rows = await mapRange(2, (index) =>
      db.prisma.account.create({ data: { name: `${index}-${name}` } }),
    );
    const [lockBarriers, { events, onEvent }] = [[createBarrier(), createBarrier()], createEventRecorder()];
    const testOnce = db.once({ onEvent });
    await mapRange(2, (side) =>
      testOnce.run({ operation: 'cross', input: side }, async ({ tx }) => {
        const updateRow = ({ id }) => tx.account.update({ where: { id }, data: { name: randomUUID() } });
        await updateRow(rows[side]);
        lockBarriers[side].open();
        await lockBarriers[1 - side].opened;
        await updateRow(rows[1 - side]).catch(() => {});
        await runNestedWrite(tx, `-${randomUUID()}`).catch(() => {});
      }),
    );
    expect(events).toContainEqual(expect.objectContaining({ reason: 'conflict' }));
    expect(await countCommittedRows()).toMatchObject({ accounts: 2, notes: 4 });
  },
);

if (provider !== 'sqlserver') {
  serverTest('under Serializable, a write skew is retried and so prevented', async () => {
    const [readBarriers, { events, onEvent }] = [[createBarrier(), createBarrier()], createEventRecorder()];
    const testOnce = db.once({ onEvent });
    // At this level MySQL locks the gap where it looked for an id, so the two get a gap each.
    await testOnce.run({ operation: 'skew', input: null, requestId: 'x' }, () => null);
    await mapRange(2, (side) =>
      testOnce.run(
        { operation: 'skew', input: side, requestId: 'wy'[side], isolationLevel: 'Serializable' },
        async ({ tx }) => {
          const existing = await tx.note.count({ where: { text: name } });
          readBarriers[side].open();
          await readBarriers[1 - side].opened;
          if (existing === 0) await runNestedWrite(tx, `-${side}`);
        },
      ),
    );
    expect(events).toContainEqual(expect.objectContaining({ reason: 'conflict' }));
    expect(await countCommittedRows()).toMatchObject({ accounts: 1 });
  });
}
