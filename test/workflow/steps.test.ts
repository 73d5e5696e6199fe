import { trace } from '@opentelemetry/api';
import { TracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace';
import { randomUUID } from 'node:crypto';
import { createBarrier, createEventRecorder, sql, mapRange } from '../shop/catalogue';
import { runSql } from '../support/create-database';
import { serverTest, useDatabase } from '../support/database';
import { ageWorkflows, rejectWithError, HOUR_MS, EMPTY_REPORT, OUTCOME_UNKNOWN } from './support';

const db = useDatabase();
let once, name, request;

beforeAll(() => void (once = db.once()));
beforeEach(() => {
  name = randomUUID();
  request = { requestId: name };
});

const createAccount =
  (suffix) =>
  ({ tx }) =>
    tx.account.create({ data: { name: `${name} ${suffix}` } });
const listAccounts = async () =>
  (await db.prisma.account.findMany({ where: { name: { startsWith: name } }, orderBy: { id: 'asc' } })).map(
    (account) => account.name.slice(name.length + 1),
  );
const runWorkflow = (body, input = null, instance = once) =>
  instance.workflow(name, body).run(input, request);

test('a call runs after the first commit, holds no connection, and has its own idempotency key', async () => {
  const singleConnectionOnce = db.once({ prisma: db.connect({ size: 1 }) });
  const readKey = async ({ idempotencyKey }) => {
    expect(
      await singleConnectionOnce.prisma.idempotencyRecord.count({ where: { ...request, state: 'running' } }),
    ).toBe(1);
    return idempotencyKey;
  };
  const { value } = await runWorkflow(
    (_, step) => mapRange(2, (index) => step.call(`call ${index}`, readKey)),
    null,
    singleConnectionOnce,
  );
  const uuid = expect.stringMatching(/^\w{8}-\w{4}-4\w{3}-8\w{3}-\w{12}$/);
  expect([value, new Set(value).size]).toEqual([[uuid, uuid], 2]);
});

test("a step's error ends the run even if it is caught, and a completed step is not run again", async () => {
  const getTime = jest.fn(() => new Date(5));
  const body = (work) => async (input, step) => {
    const time = await step.call('time', getTime);
    await step
      .write('flaky', work)
      .catch(() => step.write('fallback', createAccount('fallback')).catch(() => {}));
    return { time, input };
  };
  await expect(runWorkflow(body(rejectWithError), 7n)).rejects.toMatchObject({
    ...OUTCOME_UNKNOWN,
    cause: { message: 'Boom' },
  });
  expect(await runWorkflow(body(createAccount('flaky')), 7n)).toMatchObject({
    value: { time: new Date(5), input: 7n },
  });
  expect([await listAccounts(), getTime.mock.calls.length]).toEqual([['flaky'], 1]);
});

test('an error is rethrown unchanged only before the first commit, also when it precedes every step', async () => {
  await expect(runWorkflow((_, step) => step.write('a', rejectWithError))).rejects.toThrow(/^Boom$/);
  expect(await db.prisma.idempotencyRecord.count({ where: request })).toBe(0);
  await expect(runWorkflow((_, step) => step.call('a', rejectWithError))).rejects.toMatchObject(
    OUTCOME_UNKNOWN,
  );
  await expect(runWorkflow(rejectWithError)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  await runWorkflow((_, step) => step.call('a', () => 1));
  expect(await runWorkflow(rejectWithError)).toMatchObject({ replayed: true, value: 1 });
});

test.each([
  ['two steps named a', (step) => step.call('a', () => 1)],
  ['not Map', (step) => step.call('b', () => new Map())],
  ['inside a once.run callback', (step) => step.write('b', () => step.call('c', () => 1))],
  ['did not return what it gave', (step) => void step.refuse({ code: 'no', message: 'No.' })],
])('a programming error is reported: %s', async (message, misuseStep) => {
  const body = async (_, step) => (await step.write('a', createAccount('a')), misuseStep(step));
  await expect(runWorkflow(body)).rejects.toMatchObject({
    ...OUTCOME_UNKNOWN,
    message: expect.stringContaining(message),
  });
});

test('malformed input and options are rejected before anything runs', async () => {
  const workflow = once.workflow(name, rejectWithError);
  const outcomes = [await workflow.run(new Map(), request), await workflow.run(1, { storeRefusal: false })];
  expect(outcomes.map(({ error }) => error.code)).toEqual(['invalid_input', 'invalid_input']);
  expect(() => once.workflow('shop.mine', rejectWithError)).toThrow('reserved');
  expect(() => once.workflow(name, rejectWithError, { giveUpAfterMs: 0 })).toThrow('giveUpAfterMs');
});

test('a refusal is stored whatever its code, and rolls back no earlier step', async () => {
  const body = async (_, step) => {
    await step.write('a', createAccount('a'));
    return step.refuse({ code: 'invalid_input', message: 'No.' });
  };
  await runWorkflow(body);
  expect([await runWorkflow(body), await listAccounts()]).toMatchObject([
    { ok: false, replayed: true },
    ['a'],
  ]);
});

describe('of two runs whose calls return different results', () => {
  test.each(['has finished', 'is unfinished'])(
    'the slower run uses the stored result when the other %s',
    async (otherState) => {
      const [entered, released] = [createBarrier(), createBarrier()];
      const body = (firstCall, lastCall) => async (_, step) => {
        const branch = await step.call('ask', firstCall);
        await step.write(branch, createAccount(branch));
        await step.call('last', lastCall);
        return branch;
      };
      const slowRun = runWorkflow(
        body(
          () => (entered.open(), released.opened.then(() => 'slow')),
          () => 1,
        ),
      );
      await entered.opened;
      await runWorkflow(body(() => 'fast', otherState === 'has finished' ? () => 1 : rejectWithError)).catch(
        () => {},
      );
      released.open();
      expect([(await slowRun).value, await listAccounts()]).toEqual(['fast', ['fast']]);
    },
  );
});

test('a write that one run refused and another committed counts as committed for both', async () => {
  const [entered, released] = [createBarrier(), createBarrier()];
  const refusingRun = runWorkflow(async (_, step) => {
    const { ok } = await step.write('a', ({ refuse }) => refuse({ code: 'no', message: 'No.' }));
    entered.open();
    await released.opened;
    return ok ? 'kept' : step.refuse({ code: 'no', message: 'No.' });
  });
  await entered.opened;
  await runWorkflow(async (_, step) => (await step.write('a', createAccount('a')), rejectWithError())).catch(
    () => {},
  );
  released.open();
  expect(await refusingRun).toMatchObject({ ok: true, value: 'kept' });
});

test("a run that returns a call's result returns the result that a concurrent run stored first", async () => {
  const [called, stored] = [createBarrier(), createBarrier()];
  let runCount = 0;
  const workflow = once.workflow(name, async (_, step) => {
    const runNumber = ++runCount;
    const price = await step.call('price', async () => {
      called.open();
      if (runNumber === 1) await stored.opened;
      return runNumber;
    });
    if (runNumber === 2) throw new Error('Run 2 fails after it has stored the call result.');
    return price;
  });
  const first = workflow.run(null, request);
  await called.opened;
  await expect(workflow.run(null, request)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  stored.open();

  expect(await first).toMatchObject({ ok: true, value: 2 });
  expect(await db.prisma.idempotencyRecord.findMany({ where: request })).toMatchObject([{ outcome: '2' }]);
});

serverTest('twenty concurrent runs commit each write once', async () => {
  const body = async (_, step) =>
    (await mapRange(3, (index) => step.write(`w${index}`, createAccount(index)))).length;
  const outcomes = await mapRange(20, () => runWorkflow(body));
  expect([await listAccounts(), outcomes.filter(({ replayed }) => !replayed).length]).toEqual([
    ['0', '1', '2'],
    1,
  ]);
});

test('a deploy that adds steps keeps the results and keys of unfinished workflows', async () => {
  const keys: string[] = [];
  const createPayCall =
    (work) =>
    ({ idempotencyKey }) => (keys.push(idempotencyKey), work());
  const oldBody = async (_, step) => (
    await step.write('order', createAccount('order')),
    step.call('pay', createPayCall(rejectWithError))
  );
  await expect(runWorkflow(oldBody, { b: 1, a: 2 })).rejects.toMatchObject(OUTCOME_UNKNOWN);
  const newBody = async (input, step) => {
    await step.write('new', createAccount('new'));
    await step.write('order', createAccount('order'));
    const sent = await step.call(
      'pay',
      createPayCall(() => JSON.stringify(input)),
    );
    await step.call('check', () => true);
    return sent;
  };
  // Every run receives the input with its original key order, so it sends the provider the same bytes.
  expect(await runWorkflow(newBody, { a: 2, b: 1 })).toMatchObject({ value: '{"b":1,"a":2}' });
  expect([await listAccounts(), keys[1]]).toEqual([['order', 'new'], keys[0]]);
});

test('a refusal that a deploy adds before a completed call is outcome_unknown, not a refusal', async () => {
  const oldBody = async (_, step) => (
    await step.call('pay', () => 'paid'),
    step.write('confirm', rejectWithError)
  );
  await expect(runWorkflow(oldBody)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  const refusingBody = async (_, step) => step.refuse({ code: 'limit', message: 'Over the limit.' });
  await expect(runWorkflow(refusingBody)).rejects.toMatchObject({
    ...OUTCOME_UNKNOWN,
    message: expect.stringContaining('did not reach its recorded step pay'),
  });
  expect(await once.retryDeadLetters({ topic: name })).toEqual({ retried: 1 });
  expect(await runWorkflow((_, step) => step.call('pay', rejectWithError))).toMatchObject({ value: 'paid' });
});

test('a last call that fails after giveUpAfterMs creates a dead letter that can be resolved and pruned', async () => {
  const [where, scope] = [{ name }, name];
  let isSlow = false;
  const workflow = once.workflow(name, (_, step) =>
    step.call('pay', async () => {
      if (isSlow)
        await db.prisma.onceWorkflow.updateMany({ where, data: { callWindowStartedAt: new Date(0) } });
      return rejectWithError();
    }),
  );
  await expect(workflow.run(null, { ...request, scope })).rejects.toMatchObject(OUTCOME_UNKNOWN);
  await db.prisma.onceWorkflow.updateMany({ where, data: { attempts: 12, reportedAttempts: 12 } });
  await ageWorkflows(db.prisma, 22 * HOUR_MS, where);
  isSlow = true;
  const report = await workflow.resume();
  expect(report).toEqual({ ...EMPTY_REPORT, failed: 1 });

  await ageWorkflows(db.prisma, 3 * HOUR_MS, where);
  expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, dead: 1 });
  expect(await once.prune({ scope })).toEqual({ records: 0, messages: 0, kept: 1 });
  const { id } = await db.prisma.onceWorkflow.findFirstOrThrow({ where });
  expect(await workflow.resolve(id, 'pay', 'paid')).toBe(true);
  expect(await workflow.run(null, { ...request, scope })).toMatchObject({ value: 'paid' });
  expect(await once.prune({ scope })).toEqual({ records: 1, messages: 0, kept: 0 });
});

test("a finished workflow keeps its outcome and its steps' names, but no input and no step's result", async () => {
  await runWorkflow(
    async (_, step) => (await step.call('a', () => 'secret'), await step.write('b', () => 'secret'), 1),
    'secret',
  );
  const workflow = await db.prisma.onceWorkflow.findFirstOrThrow({ where: request });
  const steps = await db.prisma.onceWorkflowStep.findMany({
    where: { workflowId: workflow.id },
    orderBy: { position: 'asc' },
  });
  const completed = { state: 'completed', result: null, attempts: 1, completedAt: expect.anything() };
  expect([workflow, ...steps]).toMatchObject([
    { state: 'finished', input: null },
    { ...completed, name: 'a', kind: 'call', idempotencyKey: expect.any(String) },
    { ...completed, name: 'b', kind: 'write', idempotencyKey: null },
  ]);
  expect(await db.prisma.idempotencyRecord.findMany({ where: request })).toMatchObject([{ outcome: '1' }]);
});

test('a call that hangs is aborted with its caller, and is resumed within a minute', async () => {
  const controller = new AbortController();
  let receivedSignal;
  const hangAndAbort = ({ signal }) => new Promise(() => ((receivedSignal = signal), controller.abort()));
  const workflow = once.workflow(name, (_, step) => step.call('a', receivedSignal ? () => 1 : hangAndAbort));
  await expect(workflow.run(null, { ...request, signal: controller.signal })).rejects.toMatchObject(
    OUTCOME_UNKNOWN,
  );
  expect([receivedSignal.aborted, await workflow.resume()]).toEqual([true, EMPTY_REPORT]);
  await ageWorkflows(db.prisma, 60_000, request);
  expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, finished: 1 });
});

serverTest('overload is outcome_unknown for a request id that may have started', async () => {
  const prisma = db.connect({ size: 1 });
  const [held, released] = [createBarrier(), createBarrier()];
  const blockingTransaction = prisma.$transaction(() => (held.open(), released.opened), {
    timeout: 60_000,
    maxWait: 60_000,
  });
  await held.opened;
  const body = (_, step) => step.write('a', createAccount('a'));
  const error = await runWorkflow(body, null, db.once({ prisma, timeoutMs: 300 })).catch((thrown) => thrown);
  released.open();
  await blockingTransaction;
  expect(error).toMatchObject(OUTCOME_UNKNOWN);
});

test('a write that keeps failing becomes a dead letter after giveUpAfterMs, and can be retried', async () => {
  let work: any = rejectWithError;
  const workflow = once.workflow(
    name,
    async (_, step) => (await step.call('a', () => 1), step.write('b', work)),
  );
  await workflow.run(null, request).catch(() => {});
  await db.prisma.onceWorkflow.updateMany({ where: request, data: { attempts: 11, reportedAttempts: 11 } });
  expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, failed: 1 });
  await ageWorkflows(db.prisma, 24 * HOUR_MS, request);
  expect(await workflow.resume()).toEqual({ ...EMPTY_REPORT, dead: 1 });
  const deadLetter = (await once.listDeadLetters()).items.find(({ topic }) => topic === name);
  expect(deadLetter).toMatchObject({ lastError: 'Boom', workflow: { step: null } });
  work = createAccount('b');
  await once.retryDeadLetter(deadLetter.id);
  expect([await workflow.resume(), await listAccounts()]).toEqual([{ ...EMPTY_REPORT, finished: 1 }, ['b']]);
});

test('each step emits an event and a span, and neither contains its data', async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(
    new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] }),
  );
  const { events, onEvent } = createEventRecorder();
  const observedOnce = db.once({ onEvent });
  const body = (work) => async (_, step) => (await step.write('a', () => 'secret'), step.call('b', work));
  await runWorkflow(body(rejectWithError), null, observedOnce).catch(() => {});
  await runWorkflow(
    body(() => 'secret'),
    null,
    observedOnce,
  );

  const finalEvents = events.filter(({ operation, type }) => operation === name && type !== 'attempt');
  expect(finalEvents.map(({ step, type }) => `${step ?? 'all'} ${type}`).join(', ')).toBe(
    'a done, b give_up, all give_up, a replay, b done, all done',
  );
  const spans = exporter.getFinishedSpans().filter((span) => span.name.includes(name));
  expect(spans.map((span) => span.name)).toEqual(
    finalEvents.map(({ step }) => `orderonce ${name}${step ? ` ${step}` : ''}`),
  );
  expect(JSON.stringify([events, spans.map(({ attributes }) => attributes)])).not.toMatch(/secret|Boom/);
});

// Runs last, because it drops a table.
test('a database without the migration throws schema_mismatch, and nothing is called', async () => {
  await runSql(db.url, sql('DROP TABLE "OnceWorkflowStep"'));
  const call = jest.fn();
  await expect(runWorkflow((_, step) => step.call('a', call))).rejects.toMatchObject({
    code: 'schema_mismatch',
  });
  expect(call).not.toHaveBeenCalled();
});
