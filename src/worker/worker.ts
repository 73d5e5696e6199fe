import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import { MAX_DELAY_MS, parseOrThrow } from '../core/validation';
import { assertOutsideCallback } from '../transaction/callback';
import { parseWorkerOptions, type WorkerConfig, type WorkerOptions } from './options';
import { RunState, type WorkerReport } from './run-state';
import { listTasks, type Task } from './tasks';
import { TopicConsumers } from './topic-consumers';

export interface RunUntilIdleOptions {
  /** No new work is taken after this time. Running handlers still finish. Default 50,000. */
  timeoutMs?: number;
}

export interface Worker {
  /** Works until `stop()`, and keeps the process alive. Errors go to `onError`. It does nothing if already started. */
  start(): void;
  /** Takes no new work, and resolves when the running handlers have finished and their results are stored. */
  stop(): Promise<void>;
  /**
   * Works until nothing is due. Calls that overlap share one run. If one of the worker's own tasks fails,
   * the others finish and the call then rejects. A handler's error does not make it reject.
   *
   * @example
   * after(() => worker.runUntilIdle({ timeoutMs: 10_000 }));
   */
  runUntilIdle(options?: RunUntilIdleOptions): Promise<WorkerReport>;
}

/** @internal */
export const runUntilIdleOptions = z.strictObject({
  timeoutMs: z.int().min(1).max(MAX_DELAY_MS).default(50_000),
});

/**
 * Delivers outbox messages, resumes workflows, releases expired holds and prunes. Any number of processes may run one.
 *
 * @example
 * const worker = createWorker({ shop, handlers: { receipt: sendReceipt }, workflows: [checkout] });
 * worker.start();
 */
export function createWorker(options: WorkerOptions): Worker {
  const scheduler = new Scheduler(parseWorkerOptions(options));
  return {
    start: () => scheduler.start(),
    stop: () => scheduler.stop(),
    runUntilIdle: (given) => scheduler.runUntilIdle(given),
  };
}

interface Run {
  state: RunState;
  ended: Promise<void>;
}

class Scheduler {
  private readonly tasks: Task[];
  private readonly runs = new Set<Run>();
  private startedRun?: Run;
  private idleRun?: Run;
  /** When each throttled task is next due in `runUntilIdle`. */
  private readonly dueTimes = new Map<Task, number>();

  constructor(private readonly config: WorkerConfig) {
    this.tasks = [...listTasks(config)];
  }

  start(): void {
    assertOutsideCallback('worker.start');
    if (isActive(this.startedRun)) return;
    this.startedRun = this.createRun(async (state, consumers) => {
      const poll: Task = {
        name: 'outbox',
        intervalMs: this.config.pollIntervalMs,
        run: () => consumers.poll(),
      };
      await Promise.all([poll, ...this.tasks].map((task) => repeatTask(task, state)));
    });
  }

  async stop(): Promise<void> {
    for (const { state } of this.runs) state.stop();
    await Promise.all(this.runs.values().map(({ ended }) => ended));
  }

  async runUntilIdle(given: RunUntilIdleOptions = {}): Promise<WorkerReport> {
    const { timeoutMs } = parseOrThrow(runUntilIdleOptions, given);
    assertOutsideCallback('worker.runUntilIdle');
    // The current round may have polled before this caller's work was committed, so another must follow.
    if (isActive(this.idleRun)) this.idleRun!.state.progressCount++;
    else this.idleRun = this.createRun((state, consumers) => this.runRounds(state, consumers));
    const { state, ended } = this.idleRun!;
    const timer = setTimeout(() => state.stop(), timeoutMs);
    await ended;
    clearTimeout(timer);
    if (state.taskErrors.size > 0) throw state.taskErrors.values().next().value;
    return { ...state.report };
  }

  private createRun(work: (state: RunState, consumers: TopicConsumers) => Promise<void>): Run {
    const state = new RunState(this.config);
    const consumers = new TopicConsumers(this.config, state);
    const ended = work(state, consumers).finally(async () => {
      await consumers.close();
      this.runs.delete(run);
    });
    const run = { state, ended };
    this.runs.add(run);
    return run;
  }

  /** Runs every task, again and again until a round makes no progress: a workflow or a release can enqueue messages. */
  private async runRounds(state: RunState, consumers: TopicConsumers): Promise<void> {
    const poll: Task = { name: 'outbox', intervalMs: 0, run: () => consumers.poll() };
    let previousCount: number;
    do {
      previousCount = state.progressCount;
      const tasks = [poll, ...this.tasks].filter(
        (task) => !state.taskErrors.has(task.name) && this.claimTask(task),
      );
      await Promise.all(tasks.map((task) => runTask(task, state)));
      await consumers.waitUntilIdle();
    } while (state.progressCount > previousCount && !state.signal.aborted);
    state.addToReport({}, state.progressCount > previousCount);
    state.stop();
    // An interrupted prune continues in the next run.
    if (state.report.hasMore) this.dueTimes.clear();
  }

  /** Returns whether `task` is due, and if so starts its next interval. */
  private claimTask(task: Task): boolean {
    if (!task.isThrottled) return true;
    if (performance.now() < (this.dueTimes.get(task) ?? 0)) return false;
    this.dueTimes.set(task, performance.now() + task.intervalMs);
    return true;
  }
}

const isActive = (run: Run | undefined): boolean => run?.state.signal.aborted === false;

const runTask = (task: Task, state: RunState): Promise<unknown> =>
  task.run(state).catch((error: unknown) => state.reportTaskError(error, task.name));

async function repeatTask(task: Task, state: RunState): Promise<void> {
  const { signal } = state;
  while (!signal.aborted) {
    await runTask(task, state);
    await delay(task.intervalMs, undefined, { signal }).catch(() => {});
  }
}
