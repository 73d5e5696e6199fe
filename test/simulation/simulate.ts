import { setTimeout as delay } from 'node:timers/promises';
import { startFaultProxy, type FaultProxy } from '../../src/testing';
import { createClient } from '../support/create-client';
import { terminateBackend } from '../support/terminate-backend';
import { checkHistory } from './check';
import { ClientProcess } from './client-process';
import { getRequestKey, TOP_UP, type Call, type Delivery, type History, type Request } from './history';
import { createStressors, ProgressMonitor } from './stress';
import { Random } from './random';
import { startProvider } from './workflows';
import { Workload } from './workload';

export interface SimulationOptions {
  /** URLs of one new, migrated database (see `createDatabase`). The clients are distributed over them. */
  urls: string[];
  seed: string;
  /** It runs until this many calls with a request id have been made, and this many faults have fired. */
  requests: number;
  faults: number;
  /** How many times a client process gets SIGKILL. */
  kills: number;
  /** How many times each of overload, slow statements and a locked row is applied. Default 0. */
  stresses?: number;
  /** Database faults, such as a crash or a failover. They run sequentially, at even intervals. */
  disruptions?: (() => Promise<unknown>)[];
  /** Where the checker reads the tables at the end. Default: the first URL. */
  checkUrl?: () => string;
  store?: 'tuned' | 'portable';
  schema?: string;
  clients?: number;
  /** Concurrent callers, across all clients. */
  callers?: number;
  /** The clients' setting. Short, so that orphans end soon; a machine that is short of CPU needs more. */
  timeoutMs?: number;
  /** Ends the run early. What has been sent by then is still settled and checked. */
  signal?: AbortSignal;
  onProgress?(counts: Record<string, number>): void;
}

export interface Report {
  violations: string[];
  counts: Record<string, number>;
}

const FAULT_WEIGHTS = { close: 5, reset: 5, terminated: 2, silence: 1, 'half-open': 1, cut: 1 };
const ACTION_WEIGHTS = {
  fresh: 66,
  race: 8,
  duplicate: 10,
  altered: 5,
  abandon: 2,
  restore: 2,
  getStock: 5,
  maintenance: 4,
};
const MAINTENANCE_WEIGHTS = { drainOutbox: 3, releaseExpired: 3, resume: 2, prune: 1 };
/** A call whose outcome is still unknown after this long is a liveness violation. */
const CALL_TIMEOUT_MS = 120_000;
/** So is an interval of this many `timeoutMs` without any response. A locked row accounts for 1.5. */
const MAX_GAP_IN_TIMEOUTS = 5;
const RETRYABLE_CODES = ['outcome_unknown', 'overloaded', 'killed'];

interface Slot {
  url: string;
  proxy: FaultProxy;
  client: ClientProcess;
  /** Faults that are set and have not fired. */
  armedFaultCount: number;
}

/** Sends a random workload from several processes under random faults, then checks what was stored. */
export async function simulate(options: SimulationOptions): Promise<Report> {
  const {
    urls,
    seed,
    store,
    schema,
    clients = 3,
    callers = 32,
    timeoutMs = 3000,
    disruptions = [],
  } = options;
  const random = new Random(`${seed}:schedule`);
  const workload = new Workload(new Random(`${seed}:workload`));
  const checkUrl = (): string => options.checkUrl?.() ?? urls[0]!;
  const provider = await startProvider(new Random(`${seed}:provider`), checkUrl, schema);
  const violations: string[] = [];
  const deliveries: Delivery[] = [];
  const topUps: History['topUps'] = [];
  const counts: Record<string, number> = { requests: 0, faults: 0 };
  const incrementCount = (name: string): number => (counts[name] = (counts[name] ?? 0) + 1);
  /** When each pending request was first sent. No newer record is pruned, so every outcome is seen. */
  const pendingRequests = new Map<Request, number>();
  const allSlots: Slot[] = [];
  const slots: Slot[] = [];
  const monitor = new ProgressMonitor();
  let areFaultsPaused = true;
  let slowMs = 0;
  const isStopped = (): boolean => violations.length > 0 || options.signal?.aborted === true;

  async function openSlot(index: number): Promise<Slot> {
    const url = urls[index % urls.length]!;
    const proxy = await startFaultProxy(url, { record: false });
    const client = new ClientProcess(
      { url: proxy.url, schema, store, timeoutMs, groupCommit: index % 3 !== 2, providerPort: provider.port },
      {
        onDelivery: (delivery) => deliveries.push(delivery),
        onEvent: incrementCount,
        onViolation: (text) => violations.push(text),
      },
    );
    const slot = { url, proxy, client, armedFaultCount: 0 };
    allSlots.push(slot);
    await client.ready;
    return slot;
  }

  function armFault(slot: Slot): void {
    const how = random.pickWeighted(FAULT_WEIGHTS);
    const moment = {
      ...(random.nextBoolean(30) ? { match: 'COMMIT' } : { nth: random.nextInteger(1, 12) }),
      when: random.pick(['before', 'after'] as const),
    };
    const barrier = how === 'terminated' ? slot.proxy.pause(moment) : undefined;
    const fault = how === 'terminated' ? barrier! : slot.proxy.inject({ ...moment, how });
    slot.armedFaultCount++;
    // A fault that waits for a reply never fires if the client times out first, as it does in a busy pooler's queue.
    const expiry = delay(3 * timeoutMs, 'lost', { ref: false });
    void Promise.race([fault.reached, expiry]).then((result) => {
      slot.armedFaultCount--;
      if (result === 'lost') incrementCount('lost faults');
    });
    void fault.reached.then(async ({ backendId }) => {
      const hasFired = !barrier || (await terminateBackend(slot.url, backendId).catch(() => false));
      barrier?.release();
      if (hasFired) for (const name of ['faults', `fault ${how}`]) incrementCount(name);
    });
  }

  /** Sends a call until it has a result. With `isSingleAttempt`, returns undefined after the first error. */
  async function send(call: Call, isSingleAttempt = false): Promise<{ value: any } | undefined> {
    const deadline = performance.now() + CALL_TIMEOUT_MS;
    while (violations.length === 0) {
      const slot = random.pick(slots);
      if (call.requestId) incrementCount('requests');
      const targetFaultCount = (counts.requests! / options.requests) * options.faults;
      if (!areFaultsPaused && slot.armedFaultCount === 0 && counts.faults! < targetFaultCount) armFault(slot);

      const watchdog = setTimeout(
        () => abortRun(`${call.name} ${getRequestKey(call)} did not return within ${CALL_TIMEOUT_MS} ms.`),
        CALL_TIMEOUT_MS,
      );
      const result = await slot.client.send(call).finally(() => clearTimeout(watchdog));
      if (!result.error) return result;
      const { code, message } = result.error;
      if (!RETRYABLE_CODES.includes(code!)) abortRun(`${call.name} ${getRequestKey(call)} threw ${message}`);
      if (performance.now() > deadline)
        abortRun(`${call.name} ${getRequestKey(call)} still fails after ${CALL_TIMEOUT_MS} ms: ${message}`);
      incrementCount(`threw ${code}`);
      if (isSingleAttempt) break;
      // A workflow cannot be abandoned once it has begun, so its result has to come from resume.
      if (call.name === 'abandon' && call.input === 'checkout') await send({ name: 'resume' }, true);
      await delay(random.nextInteger(10, 100));
    }
    return undefined;
  }

  function abortRun(violation: string): void {
    if (violations.length === 0) violations.push(violation);
    for (const { client } of slots) void client.kill();
  }

  /** Sends one of a request's inputs, or with no `variant`, abandons it. */
  async function submit(request: Request, variant?: number): Promise<void> {
    const { name, requestId, scope, inputs, responses } = request;
    if (responses.length === 0 && !pendingRequests.has(request)) pendingRequests.set(request, Date.now());
    const call = variant === undefined ? { name: 'abandon', input: name } : { name, input: inputs[variant] };
    const abandonsOnError = !areFaultsPaused && variant !== undefined && random.nextBoolean(25);
    const slow = slowMs > 0 && random.nextBoolean(25) ? { slowMs } : {};
    const result = await send({ ...call, ...slow, requestId, scope }, abandonsOnError);
    if (!result && abandonsOnError) await submit(request);
    if (!result && abandonsOnError) return submit(request, variant);
    if (!result) return;
    const outcome = result.value;
    monitor.recordResponse();
    responses.push({ variant, outcome });
    incrementCount(outcome.ok ? `ok ${call.name}` : `refused ${outcome.error.code}`);
    if (outcome.value?.paymentId) incrementCount('ok checkout by card');
    if (outcome.replayed) incrementCount('replayed');
    // Neither a mismatch nor abandon's result identifies the input that ran, so the request stays pending.
    if (
      variant !== undefined &&
      outcome.error?.code !== 'request_mismatch' &&
      pendingRequests.delete(request)
    ) {
      workload.recordOutcome(request, outcome);
    }
  }

  /** Deletes a workflow's rows while it is executing or just after, and sends its id again. */
  async function topUpAcrossRestore(): Promise<void> {
    const topUp = { requestId: `${TOP_UP}-${topUps.length}`, paymentIds: [] as string[] };
    topUps.push(topUp);
    const { requestId } = topUp;
    const sendTopUp = async (): Promise<unknown> =>
      topUp.paymentIds.push((await send({ name: TOP_UP, requestId }))?.value.value);
    const first = sendTopUp();
    await Promise.race([first, delay(random.nextInteger(0, 300))]);
    if (await provider.restore(requestId)) incrementCount('restores');
    await Promise.all([first, sendTopUp()]);
  }

  async function runAction(): Promise<unknown> {
    switch (random.pickWeighted(ACTION_WEIGHTS)) {
      case 'fresh':
        return submit(workload.createRequest(), 0);
      case 'race': {
        const request = workload.createRequest();
        return Promise.all([0, random.pick([0, 0, 1]), 0].map((variant) => submit(request, variant)));
      }
      case 'duplicate':
        return submit(workload.pickPreviousRequest(), 0);
      case 'altered':
        return submit(workload.pickPreviousRequest(), 1);
      case 'abandon': {
        const request = workload.createRequest();
        return Promise.all([submit(request, 0), submit(request)]);
      }
      case 'restore':
        return topUpAcrossRestore();
      case 'getStock': {
        const stockKey = workload.pickStockKey();
        return workload.recordStock(stockKey, (await send({ name: 'getStock', input: stockKey }))?.value);
      }
      case 'maintenance': {
        const name = random.pickWeighted(MAINTENANCE_WEIGHTS);
        const before = Math.min(Date.now(), ...pendingRequests.values()) - 5000;
        return (await send({ name, input: before }, true)) && incrementCount(name);
      }
    }
  }

  /** Runs `events` sequentially, at even intervals of the request count. */
  async function runAtIntervals(events: (() => Promise<unknown>)[]): Promise<void> {
    for (const [index, event] of events.entries()) {
      const requestThreshold = (options.requests * (index + 1)) / (events.length + 1);
      while (counts.requests! < requestThreshold && !isStopped()) await delay(20);
      if (!isStopped()) await event().catch((error) => abortRun(`The simulation failed: ${error}`));
    }
  }

  async function killClient(): Promise<void> {
    const index = random.nextInteger(0, clients - 1);
    const next = await openSlot(index);
    const { client, proxy } = slots.splice(index, 1, next)[0]!;
    await client.kill();
    incrementCount('kills');
    // Its orphaned transactions stay open on the server for a while, as they would after a real crash.
    setTimeout(() => void proxy.stop(), 2 * timeoutMs).unref();
  }

  const progressTimer = setInterval(() => options.onProgress?.(counts), 10_000);
  try {
    slots.push(...(await Promise.all(Array.from({ length: clients }, (_, index) => openSlot(index)))));
    const catalogue = workload.createCatalogue();
    while (catalogue.length > 0)
      await Promise.all(catalogue.splice(0, callers).map((product) => submit(product, 0)));
    await submit(workload.createInitialStock(), 0);

    areFaultsPaused = false;
    let isInjecting = true;
    const stressContext = {
      url: urls[0]!,
      schema,
      timeoutMs,
      runAction,
      pickSku: () => workload.pickStockKey().sku,
      setSlowMs: (ms) => (slowMs = ms),
    };
    const stressors = Object.entries(createStressors(stressContext)).map(
      ([name, applyStress]) =>
        () =>
          applyStress().then(() => incrementCount(`stress ${name}`)),
    );
    const injection = Promise.all([
      runAtIntervals(Array.from({ length: options.stresses ?? 0 }, () => stressors).flat()),
      runAtIntervals(Array.from({ length: options.kills }, () => killClient)),
      runAtIntervals(
        disruptions.map(
          (disrupt) => () => monitor.excludeOutage(disrupt).then(() => incrementCount('disruptions')),
        ),
      ),
    ]).then(() => (isInjecting = false));
    const isFinished = (): boolean =>
      isStopped() ||
      (!isInjecting && counts.requests! >= options.requests && counts.faults! >= options.faults);
    const runCaller = async (): Promise<void> => {
      while (!isFinished()) await runAction();
    };
    await Promise.all([injection, ...Array.from({ length: callers }, runCaller)]);

    areFaultsPaused = true;
    for (const { proxy } of slots) proxy.restore();
    await send({ name: 'drainOutbox' });
  } finally {
    clearInterval(progressTimer);
    await provider.stop();
    await Promise.all(allSlots.map(({ client, proxy }) => client.kill().then(() => proxy.stop())));
  }
  const gapMs = (counts['longest gap between responses, ms'] = Math.round(monitor.longestGapMs));
  if (options.stresses && gapMs > MAX_GAP_IN_TIMEOUTS * timeoutMs)
    violations.push(`No response arrived for ${gapMs} ms.`);
  if (violations.length > 0) return { violations, counts };

  const prisma = createClient(checkUrl(), { schema, plain: true, size: 2 });
  try {
    return {
      violations: await checkHistory(
        { requests: workload.requests, deliveries, topUps, charges: provider.charges },
        prisma,
      ),
      counts,
    };
  } finally {
    await prisma.$disconnect();
  }
}
