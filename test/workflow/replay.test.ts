import * as fc from 'fast-check';
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { createOnce } from '../../src';
import { createBarrier } from '../shop/catalogue';
import { useDatabase } from '../support/database';
import { defineForeignWorkflow } from './foreign-workflow';
import {
  ageWorkflows,
  rejectWithError,
  findWorkflow,
  HOUR_MS,
  EMPTY_REPORT,
  OUTCOME_UNKNOWN,
} from './support';

const db = useDatabase();
let once, name, request;

beforeAll(async () => {
  once = db.once();
  // The migration has written the installation's id.
  expect(await db.prisma.onceSetting.findMany()).toMatchObject([{ name: 'installationId' }]);
});
beforeEach(() => {
  name = randomUUID();
  request = { requestId: name };
});

const runWorkflow = (body, instance = once) => instance.workflow(name, body).run(null, request);

describe.each(['all', 'allSettled', 'race', 'any'])('under Promise.%s', (combinator) => {
  test('an amount split over two gift cards whose balances arrive out of order is charged once', async () => {
    const charges = new Map<string, string>();
    const secondCharged = createBarrier();
    const createBody = (confirm) => async (_, step) => {
      let remaining = 50;
      const branches = ['first', 'second'].map(async (card) => {
        const balance = await step.call(`balance ${card}`, async () => {
          if (card === 'first') await secondCharged.opened;
          return 50;
        });
        const amount = Math.min(balance, remaining);
        remaining -= amount;
        if (amount === 0) return card;
        await step.call(`charge ${card}`, ({ idempotencyKey }) => {
          charges.set(idempotencyKey, `${card} ${amount}`);
          secondCharged.open();
        });
        return card;
      });
      await Promise[combinator](branches);
      await Promise.all(branches);
      return step.write('confirm', confirm);
    };
    await expect(runWorkflow(createBody(rejectWithError))).rejects.toMatchObject(OUTCOME_UNKNOWN);
    expect(await runWorkflow(createBody(() => 1))).toMatchObject({ ok: true });
    expect([...charges.values()]).toEqual(['second 50']);
  });
});

test('a replay delivers results in their first order, whatever the latencies and microtask depths', async () => {
  const stepShape = fc.record({ isWrite: fc.boolean(), latencyMs: fc.nat(8), depth: fc.nat(6) });
  const shapes = fc.array(fc.array(stepShape, { minLength: 1, maxLength: 3 }), {
    minLength: 2,
    maxLength: 4,
  });
  const property = fc.asyncProperty(shapes, async (branches) => {
    const traces: string[][] = [];
    const workflow = once.workflow(name, async (_, step) => {
      const trace: string[] = [];
      const promises = branches.map(async (steps, branchIndex) => {
        for (const [index, { isWrite, latencyMs, depth }] of steps.entries()) {
          await step[isWrite ? 'write' : 'call'](`${branchIndex}.${index}`, () => delay(latencyMs));
          for (let count = 0; count < depth; count++) await Promise.resolve();
          trace.push(`${branchIndex}.${index}`);
        }
        return branchIndex;
      });
      trace.push(`winner ${await Promise.race(promises)}`);
      await Promise.all(promises);
      if (traces.push(trace) === 1) await rejectWithError();
    });
    const options = { requestId: randomUUID() };
    await expect(workflow.run(null, options)).rejects.toMatchObject(OUTCOME_UNKNOWN);
    await workflow.run(null, options);
    expect(traces).toEqual([traces[0], traces[0]]);
  });
  await fc.assert(property, { seed: 26, numRuns: 20, endOnFailure: true });
});

test('the loser of a race runs its remaining steps before the workflow finishes', async () => {
  const winnerSettled = createBarrier();
  const outcome = await runWorkflow(async (_, step) => {
    const slow = step
      .call('slow', () => winnerSettled.opened)
      .then(() => step.write('cleanup', () => 'slow'));
    const winner = await Promise.race([slow, step.call('fast', () => 'fast')]);
    winnerSettled.open();
    return winner;
  });
  const { steps } = await findWorkflow(once, name);
  expect([outcome.value, steps.map((step) => step.name)]).toEqual(['fast', ['fast', 'slow', 'cleanup']]);
});

test('a new call waits for a branch that reaches its recorded call after a timer', async () => {
  const order: string[] = [];
  await expect(runWorkflow((_, step) => step.call('old', rejectWithError))).rejects.toMatchObject(
    OUTCOME_UNKNOWN,
  );
  const outcome = await runWorkflow((_, step) =>
    Promise.all([
      step.call('new', () => order.push('new')),
      delay(20).then(() => (order.push('reached'), step.call('old', () => 0))),
    ]),
  );
  expect([outcome.ok, order]).toEqual([true, ['reached', 'new']]);
});

test.each([
  ['renames', (step, work) => step.call('charge', work)],
  ['removes', () => 'free'],
  ['converts to a write', (step, work) => step.write('pay', work)],
])(
  'a deploy that %s a call whose response was lost creates a dead letter that names the step',
  async (_, deployedBody) => {
    const keys: string[] = [];
    const createBody = (work) => (_input, step) =>
      step.call('pay', ({ idempotencyKey }) => (keys.push(idempotencyKey), work()));
    await expect(runWorkflow(createBody(rejectWithError))).rejects.toMatchObject(OUTCOME_UNKNOWN);
    const work = jest.fn();
    const deployed = db.once().workflow(name, async (_input, step) => deployedBody(step, work));
    expect([await deployed.resume(), work.mock.calls]).toEqual([{ ...EMPTY_REPORT, dead: 1 }, []]);
    const [deadLetter] = (await once.listDeadLetters({ topic: name })).items;
    expect(deadLetter).toMatchObject({
      lastError: expect.stringContaining('recorded step pay'),
      workflow: { step: 'pay', idempotencyKey: keys[0] },
    });

    await once.retryDeadLetter(deadLetter.id);
    expect([await runWorkflow(createBody(() => 'paid')), keys[1]]).toMatchObject([
      { value: 'paid' },
      keys[0],
    ]);
  },
);

describe('an idempotency key', () => {
  const readKey = (_, step) => step.call('pay', ({ idempotencyKey }) => idempotencyKey);
  const deleteRows = () =>
    Promise.all([
      db.prisma.idempotencyRecord.deleteMany({ where: request }),
      db.prisma.onceWorkflow.deleteMany({ where: request }),
    ]);

  test.each(['a migration', 'db push'])(
    'survives the loss of its rows in a database created by %s',
    async (origin) => {
      if (origin === 'db push') await db.prisma.onceSetting.deleteMany();
      const first = await runWorkflow(readKey, db.once());
      await deleteRows();
      expect(await runWorkflow(readKey, db.once())).toEqual({ ...first, replayed: false });
    },
  );

  test('differs with the installation, the name, the scope and the request id', async () => {
    const outcomes = [
      await runWorkflow(readKey, db.once()),
      await db.once().workflow(`${name} 2`, readKey).run(null, request),
      await db
        .once()
        .workflow(name, readKey)
        .run(null, { ...request, scope: 'ana' }),
      await db.once().workflow(name, readKey).run(null, { requestId: 'other' }),
    ];
    await deleteRows();
    await db.prisma.onceSetting.updateMany({ data: { value: randomUUID() } });
    outcomes.push(await runWorkflow(readKey, db.once()));
    expect(new Set(outcomes.map(({ value }) => value)).size).toBe(5);
  });

  test('is derived as it was when this format was released', async () => {
    await db.prisma.onceSetting.updateMany({ data: { value: 'installation' } });
    const outcome = await db
      .once()
      .workflow('checkout', readKey)
      .run(null, { requestId: 'request', scope: 'ana' });
    expect(outcome).toMatchObject({ value: 'bbd19ff9-5eb6-4812-8b37-77a4dee78914' });
  });
});

describe('of two definitions with one name', () => {
  test.each(['one module', 'two modules'])(
    "in %s, neither function runs the other's request",
    async (location) => {
      const work = jest.fn().mockImplementationOnce(rejectWithError).mockReturnValue('paid');
      const foreignWork = jest.fn();
      const ownWorkflow = once.workflow(name, (_, step) => step.call('pay', work));
      const sibling =
        location === 'one module' && once.workflow(name, (_, step) => step.call('pay', foreignWork));
      await expect(ownWorkflow.run(null, request)).rejects.toMatchObject(OUTCOME_UNKNOWN);
      await (sibling || defineForeignWorkflow(once, name, foreignWork)).resume();
      expect([await ownWorkflow.run(null, request), foreignWork.mock.calls]).toMatchObject([
        { value: 'paid' },
        [],
      ]);
    },
  );

  test('the one from a reloaded module continues the requests of its predecessor', async () => {
    await expect(runWorkflow((_, step) => step.call('pay', rejectWithError))).rejects.toMatchObject(
      OUTCOME_UNKNOWN,
    );
    const reloaded = once.workflow(name, (_, step) => step.call('pay', () => 'fixed'));
    expect(await reloaded.resume()).toEqual({ ...EMPTY_REPORT, finished: 1 });
    expect(await reloaded.run(null, request)).toMatchObject({ value: 'fixed' });
  });
});

test.each([
  ['ahead', 2, 23.5, 1],
  ['behind', -2, 22, 2],
])(
  "a caller whose clock is 2 hours %s does not move the call's deadline",
  async (_, skewHours, ageHours, callCount) => {
    const work = jest.fn(rejectWithError);
    const body = (_input, step) => step.call('pay', work);
    const realDate = Date;
    const getSkewedTime = () => realDate.now() + skewHours * HOUR_MS;
    globalThis.Date = new Proxy(realDate, {
      construct: (target, args) => Reflect.construct(target, args.length > 0 ? args : [getSkewedTime()]),
      get: (target, key) => (key === 'now' ? getSkewedTime : Reflect.get(target, key)),
    });
    const first = runWorkflow(body, createOnce({ prisma: db.connect() })).finally(
      () => (globalThis.Date = realDate),
    );
    await expect(first).rejects.toMatchObject(OUTCOME_UNKNOWN);
    await ageWorkflows(db.prisma, ageHours * HOUR_MS, request);
    await expect(runWorkflow(body)).rejects.toMatchObject(OUTCOME_UNKNOWN);
    expect(work).toHaveBeenCalledTimes(callCount);
  },
);

test('the bytes that a step sends do not grow with the step count, and exclude the input', async () => {
  const prisma: any = db.connect({ log: [{ emit: 'event', level: 'query' }] } as any);
  let byteCount = 0;
  prisma.$on('query', ({ query, params }) => (byteCount += query.length + params.length));
  const totals: number[] = [];
  const workflow = db.once({ prisma }).workflow(name, async (_: string, step) => {
    for (let index = 0; index <= 60; index++) {
      await step.call(`call ${index}`, () => 'x'.repeat(1000));
      await step.write(`write ${index}`, () => 'x'.repeat(1000));
      if (index % 20 === 0) totals.push(byteCount);
    }
  });
  await workflow.run('x'.repeat(100_000), request);
  const [earlyByteCount, lateByteCount] = [totals[1] - totals[0], totals[3] - totals[2]];
  expect(earlyByteCount).toBeGreaterThan(40_000);
  expect(earlyByteCount).toBeLessThan(20 * 100_000);
  expect(lateByteCount / earlyByteCount).toBeLessThan(1.05);
});

test('a step inside step.call throws an error that names both steps', async () => {
  const inner = jest.fn();
  const body = (_, step) => step.call('outer', async () => (await delay(1), step.write('inner', inner)));
  await expect(runWorkflow(body)).rejects.toMatchObject({
    ...OUTCOME_UNKNOWN,
    message: expect.stringContaining('The step inner was started inside the call outer'),
  });
  expect(inner).not.toHaveBeenCalled();
});

test('an invalid_input refusal does not consume the request id if nothing was applied', async () => {
  const workflow = once.workflow(name, async (quantity, step) => {
    const order = await step.write('order', ({ refuse }) =>
      quantity > 0 ? quantity : refuse({ code: 'invalid_input', message: 'quantity must be positive.' }),
    );
    return order.ok ? order.value : step.refuse(order.error);
  });
  expect(await workflow.run(0, request)).toMatchObject({ error: { code: 'invalid_input' } });
  expect(await db.prisma.idempotencyRecord.count({ where: request })).toBe(0);
  expect(await workflow.run(1, request)).toMatchObject({ value: 1, replayed: false });
  expect(await workflow.run(0, request)).toMatchObject({
    error: { code: 'request_mismatch', applied: true },
  });
});
