import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { GLOBAL_SCOPE, NonRetryableError } from '../../src';
import { createBarrier } from '../shop/catalogue';
import { proxyTest, useDatabase } from '../support/database';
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

beforeAll(() => void (once = db.once()));
beforeEach(() => {
  name = randomUUID();
  request = { requestId: name };
});

/** Runs the workflow until it fails, and returns its id. */
async function runUntilFailure(workflow, options = request) {
  await expect(workflow.run(null, options)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  return (await findWorkflow(once, name)).id;
}

describe('resolve', () => {
  test('renews the deadline of an unattempted call, but not of an attempted one', async () => {
    const [ship, tax] = [jest.fn(() => 'shipped'), jest.fn(rejectWithError)];
    const taxStarted = createBarrier();
    const workflow = once.workflow(name, async (_, step) => {
      await Promise.all([
        step.call('pay', () => taxStarted.opened.then(rejectWithError)),
        step.call('tax', () => (taxStarted.open(), tax())),
      ]);
      return step.call('ship', ship);
    });
    const id = await runUntilFailure(workflow);
    await ageWorkflows(db.prisma, 25 * HOUR_MS, request);
    for (const step of ['pay', 'tax']) {
      expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, dead: 1 });
      expect(await once.getWorkflow(id)).toMatchObject({ state: 'dead', blockedStep: step });
      expect(await workflow.resolve(id, step, 1)).toBe(true);
    }
    expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, finished: 1 });
    expect([ship.mock.calls.length, tax.mock.calls.length]).toEqual([1, 1]);
  });

  test.each(['resolve', 'retryDeadLetter'])(
    '%s continues a call that expired before its first attempt',
    async (method) => {
      const pay = jest.fn(() => 'called');
      let isBroken = true;
      const workflow = once.workflow(name, async (_, step) => {
        await step.write('order', () => 1);
        return isBroken ? rejectWithError() : step.call('pay', pay);
      });
      const id = await runUntilFailure(workflow);
      isBroken = false;
      await ageWorkflows(db.prisma, 25 * HOUR_MS, request);
      expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, dead: 1 });
      expect((await once.getWorkflow(id)).steps[1]).toMatchObject({
        state: 'blocked',
        attempts: 0,
        startedAt: null,
      });
      await (method === 'resolve' ? workflow.resolve(id, 'pay', 'resolved') : once.retryDeadLetter(id));
      expect((await workflow.run(null, request)).value).toBe(method === 'resolve' ? 'resolved' : 'called');
    },
  );

  test('works on a running workflow, and can be corrected until a later step has begun', async () => {
    const workflow = once.workflow(
      name,
      async (_, step) => {
        const paymentId = await step.call('pay', rejectWithError);
        await step.write('confirm', () => (paymentId === 'pi_wrong' ? rejectWithError() : paymentId));
        return step.call('ship', rejectWithError);
      },
      { resultSchemas: { pay: z.string().startsWith('pi_') } },
    );
    const id = await runUntilFailure(workflow);
    await expect(workflow.resolve(id, 'pay', 7)).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(workflow.resolve(id, 'pya', 'pi_1')).rejects.toThrow('no call named pya');
    expect(await workflow.resolve(id, 'pay', 'pi_wrong')).toBe(true);
    await runUntilFailure(workflow);
    expect(await workflow.resolve(id, 'pay', 'pi_1')).toBe(true);
    await runUntilFailure(workflow);
    expect([await workflow.resolve(id, 'pay', 'pi_2'), await workflow.resolve(id, 'pay', 'pi_1')]).toEqual([
      false,
      true,
    ]);
    await expect(workflow.resolve(id, 'confirm', 1)).rejects.toThrow('waits for the step ship');
    expect((await once.getWorkflow(id)).steps).toMatchObject([
      { name: 'pay', state: 'resolved', result: 'pi_1' },
      { name: 'confirm', state: 'completed', result: 'pi_1' },
      { name: 'ship', state: 'started', result: null },
    ]);
  });

  test('restarts an execution that has already received the value that it corrects', async () => {
    const [received, corrected] = [createBarrier(), createBarrier()];
    const workflow = once.workflow(name, async (_, step) => {
      const paymentId = await step.call('pay', rejectWithError);
      received.open();
      await corrected.opened;
      return (await step.write('confirm', () => paymentId)).value;
    });
    const id = await runUntilFailure(workflow);
    await workflow.resolve(id, 'pay', 'wrong');
    const running = workflow.run(null, request);
    await received.opened;
    expect(await workflow.resolve(id, 'pay', 'right')).toBe(true);
    corrected.open();
    expect((await running).value).toBe('right');
  });
});

test.each([
  [
    'a NonRetryableError',
    () => Promise.reject(new NonRetryableError('Stored 500', { cause: new Error('Root') })),
    /Stored 500.*Root/s,
  ],
  ['a result that cannot be stored', () => new (class Invoice {})(), /Invoice/],
])(
  '%s creates a dead letter immediately, and nothing is called until it is resolved',
  async (_, work, lastError) => {
    const pay = jest.fn(work as () => unknown);
    const workflow = once.workflow(name, (_input, step) => step.call('pay', pay));
    const id = await runUntilFailure(workflow);
    await expect(workflow.run(null, request)).rejects.toThrow(`dead letter ${id}`);
    expect([await workflow.resume(), pay.mock.calls.length]).toEqual([EMPTY_REPORT, 1]);
    expect((await once.listDeadLetters({ topic: name })).items).toMatchObject([
      { id, lastError: expect.stringMatching(lastError), workflow: { step: 'pay' } },
    ]);
    expect((await once.getStatus()).workflows).toContainEqual(expect.objectContaining({ name, dead: 1 }));
    await workflow.resolve(id, 'pay', 'paid');
    expect(await workflow.run(null, request)).toMatchObject({ value: 'paid' });
  },
);

test('a call that was in flight when its workflow became a dead letter continues it', async () => {
  const [entered, released] = [createBarrier(), createBarrier()];
  const pay = jest.fn(() => (entered.open(), released.opened.then(() => 'paid')));
  const workflow = once.workflow(name, (_, step) => step.call('pay', pay));
  const running = workflow.run(null, request);
  await entered.opened;
  await ageWorkflows(db.prisma, 25 * HOUR_MS, request);
  expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, dead: 1 });
  released.open();
  expect([(await running).value, (await findWorkflow(once, name)).state]).toEqual(['paid', 'finished']);
});

describe('cancelWorkflow', () => {
  const CANCELLED = { ok: false, error: { code: 'workflow_cancelled' } };

  test('starts no further step, and returns the steps that completed or started', async () => {
    const [entered, released, confirm] = [createBarrier(), createBarrier(), jest.fn()];
    const workflow = once.workflow(name, async (_, step) => {
      await step.write('order', () => 'order-1');
      await step.call('pay', () => (entered.open(), released.opened));
      await step.write('confirm', confirm);
    });
    const running = workflow.run(null, request);
    await entered.opened;
    const { id } = await findWorkflow(once, name);
    const cancelled = await once.cancelWorkflow(id, { reason: 'Fraud' });
    released.open();
    expect(cancelled).toMatchObject({
      state: 'cancelled',
      cancelReason: 'Fraud',
      steps: [
        { name: 'order', state: 'completed', result: 'order-1' },
        { name: 'pay', state: 'started', attempts: 1, idempotencyKey: expect.any(String) },
      ],
    });
    const outcomes = [
      await running,
      await workflow.run(null, request),
      await once.get({ operation: name, ...request }),
    ];
    expect([outcomes, confirm.mock.calls]).toMatchObject([[CANCELLED, CANCELLED, CANCELLED], []]);
    expect(JSON.stringify(outcomes)).not.toContain('Fraud');
    expect(await once.cancelWorkflow(id, { reason: 'Again' })).toEqual(cancelled);
    expect([await workflow.resolve(id, 'pay', 1), await once.retryDeadLetter(id)]).toEqual([false, false]);
  });

  test('leaves a finished workflow unchanged, and rejects a missing reason', async () => {
    const workflow = once.workflow(name, async () => 1);
    await workflow.run(null, request);
    const { id } = await findWorkflow(once, name);
    expect(await once.cancelWorkflow(id, { reason: 'Late' })).toMatchObject({ state: 'finished' });
    expect(await workflow.run(null, request)).toMatchObject({ value: 1 });
    await expect(once.cancelWorkflow(id, {})).rejects.toThrow('reason');
    for (const unknownId of [randomUUID(), 'not a UUID'])
      expect([
        await once.cancelWorkflow(unknownId, { reason: 'x' }),
        await once.getWorkflow(unknownId),
      ]).toEqual([null, null]);
  });

  proxyTest('returns the same steps if the response to its COMMIT is lost', async () => {
    const proxy = await db.proxy();
    const proxiedOnce = db.once({ prisma: db.connect({ url: proxy.url }) });
    const id = await runUntilFailure(once.workflow(name, (_, step) => step.call('pay', rejectWithError)));
    proxy.dropNextCommitReply();
    expect(await proxiedOnce.cancelWorkflow(id, { reason: 'Stuck' })).toMatchObject({
      state: 'cancelled',
      steps: [{ name: 'pay' }],
    });
    expect(proxy.fired).toBe(true);
  });
});

test('listWorkflows filters and paginates, newest first', async () => {
  const workflow = once.workflow(name, (isBroken, step) =>
    step.call('pay', () => (isBroken ? rejectWithError() : 1)),
  );
  await workflow.run(false, { requestId: 'a' });
  await workflow.run(false, { requestId: 'b', scope: 'ana' });
  await expect(workflow.run(true, { requestId: 'c', scope: 'ana' })).rejects.toMatchObject(OUTCOME_UNKNOWN);
  const listIds = async (query) =>
    (await once.listWorkflows({ name, ...query })).items.map(({ requestId }) => requestId).join('');
  const { nextCursor } = await once.listWorkflows({ name, limit: 2 });
  const queries = [
    {},
    { cursor: nextCursor },
    { state: 'finished' },
    { state: 'dead' },
    { scope: 'ana' },
    { scope: GLOBAL_SCOPE },
    { requestId: 'b' },
  ];
  expect(await Promise.all(queries.map(listIds))).toEqual(['cba', 'a', 'ba', '', 'cb', 'a', 'b']);
  expect(await findWorkflow(once, name)).toMatchObject({ state: 'running', input: true, lastError: 'Boom' });
  await expect(once.listWorkflows({ state: 'done' })).rejects.toMatchObject({ code: 'invalid_input' });
});

test.each(['scope', 'age'])(
  'prune by %s deletes ended workflows with their steps, and keeps the others',
  async (criterion) => {
    const workflow = once.workflow(name, (isBroken, step) =>
      step.call(name, () => (isBroken ? rejectWithError() : 1)),
    );
    const send = (requestId) =>
      workflow.run(requestId !== 'finished', { requestId, scope: name }).catch(() => {});
    await send('cancelled');
    await once.cancelWorkflow((await findWorkflow(once, name)).id, { reason: 'Stuck' });
    for (const requestId of ['finished', 'running']) await send(requestId);
    await once.prune({ scope: 'another' });
    await once.prune({ before: new Date(Date.now() - HOUR_MS) });
    expect(await db.prisma.onceWorkflowStep.count({ where: { name } })).toBe(3);

    const report = await once.prune(
      criterion === 'scope' ? { scope: name } : { before: new Date('2999-01-01') },
    );
    expect(report.kept).toBe(criterion === 'scope' ? 1 : undefined);
    expect(await db.prisma.onceWorkflow.findMany({ where: { name } })).toMatchObject([
      { requestId: 'running' },
    ]);
    expect(await db.prisma.onceWorkflowStep.count({ where: { name } })).toBe(1);
    expect(await send('finished')).toMatchObject({ error: { code: 'request_expired' } });
  },
);

describe('resume', () => {
  async function createBacklog(work) {
    let currentWork = rejectWithError;
    const workflow = once.workflow(name, (_, step) =>
      step.call('pay', (context) => (currentWork as any)(context)),
    );
    for (const requestId of ['a', 'b']) await runUntilFailure(workflow, { requestId });
    await ageWorkflows(db.prisma, 1000, { name });
    currentWork = work;
    return workflow;
  }

  test('counts an attempt before it runs, reports its error, and returns hasMore', async () => {
    const [attempts, onError] = [[] as number[], jest.fn()];
    const workflow = await createBacklog(async ({ idempotencyKey }) => {
      const step = await db.prisma.onceWorkflowStep.findFirstOrThrow({ where: { idempotencyKey } });
      attempts.push(step.attempts, (await once.getWorkflow(step.workflowId)).attempts);
      return rejectWithError();
    });
    expect(await workflow.resume({ limit: 1, onError })).toEqual({
      ...EMPTY_REPORT,
      failed: 1,
      hasMore: true,
    });
    expect(await workflow.resume({ limit: 1 })).toEqual({ ...EMPTY_REPORT, failed: 1 });
    expect(attempts).toEqual([2, 1, 2, 1]);
    expect(onError.mock.calls).toMatchObject([[{ message: 'Boom' }, { requestId: 'a', isDead: false }]]);
  });

  test.each([
    ['stopSignal', { finished: 1 }],
    ['signal', { failed: 1 }],
  ])('%s starts no further workflow, and the executing one counts as %o', async (option, counts) => {
    const controller = new AbortController();
    const workflow = await createBacklog(() => controller.abort());
    const report = await workflow.resume({ concurrency: 1, [option]: controller.signal });
    expect(report).toEqual({ ...EMPTY_REPORT, ...counts, hasMore: true });
    expect(await workflow.resume({ [option]: controller.signal })).toEqual({
      ...EMPTY_REPORT,
      hasMore: true,
    });
  });
});
