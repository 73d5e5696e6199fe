// Makes a replay deterministic. The function receives one result in each turn of the event loop, in the stored
// order. All microtasks run in between, so every Promise combinator takes the same branch as it did before.
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import type { AnyVerdict } from '../idempotency/record';
import { createUnreachedStepError } from './errors';
import { hasResult, type History } from './history';
import type { StepRow } from './tables';

interface StepSchedulerOptions {
  readResult(step: StepRow): Promise<AnyVerdict>;
  onError(error: unknown): void;
  signal: AbortSignal;
  /** How long the function has to reach a recorded step. It needs any time only if it awaits a timer or I/O. */
  reachTimeoutMs: number;
}

export class StepScheduler {
  /** The highest position that has been delivered. */
  lastPosition = 0;
  private readonly receivers = new Map<string, PromiseWithResolvers<AnyVerdict>>();
  private readonly deliveredNames = new Set<string>();
  /** The index of the first result that has not been delivered. */
  private nextIndex = 0;
  private taskCount = 0;
  private readonly blockedTasks: PromiseWithResolvers<void>[] = [];
  private idle?: PromiseWithResolvers<void>;
  /** Set once a stored result has not been reached in time, as after a deploy that adds or removes a write. */
  private maySkip = false;
  private isPollScheduled = false;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly history: History,
    private readonly options: StepSchedulerOptions,
  ) {}

  /** Resolves with the step's result, after all results with a lower position. */
  waitForResult(name: string): Promise<AnyVerdict> {
    const receiver = Promise.withResolvers<AnyVerdict>();
    this.receivers.set(name, receiver);
    this.notify();
    return receiver.promise;
  }

  /** Runs a task that adds a step's result to the history. */
  runTask(task: () => Promise<void>): void {
    this.taskCount++;
    void task()
      .catch(this.options.onError)
      .finally(() => {
        this.taskCount--;
        this.notify();
      });
  }

  /** For a task: resolves once the function has reached every recorded call. */
  waitForRecordedCalls(): Promise<void> {
    this.options.signal.throwIfAborted();
    const waiter = Promise.withResolvers<void>();
    this.blockedTasks.push(waiter);
    this.notify();
    return waiter.promise;
  }

  /** Resolves once every step has been delivered and every recorded call reached. Steps that lost a `Promise.race` run until then. */
  waitUntilIdle(): Promise<void> {
    this.options.signal.throwIfAborted();
    this.idle = Promise.withResolvers();
    this.notify();
    return this.idle.promise;
  }

  rejectAll(reason: unknown): void {
    clearTimeout(this.timer);
    for (const waiter of [...this.receivers.values(), ...this.blockedTasks, this.idle])
      waiter?.reject(reason);
  }

  /** Call it after each change to the history. */
  notify(): void {
    clearTimeout(this.timer);
    if (this.isPollScheduled) return;
    this.isPollScheduled = true;
    setImmediate(() => void this.poll().catch(this.options.onError));
  }

  private async poll(): Promise<void> {
    if (this.options.signal.aborted) return;
    const step = this.findDeliverable();
    const isInOrder = step === this.history.results[this.nextIndex];
    if (step && (isInOrder || this.maySkip)) return this.deliver(step);
    this.isPollScheduled = false;

    const unreachedCall = this.history.findUnreachedCall();
    const isIdle = this.idle !== undefined && this.receivers.size === 0;
    const isBlocked = this.blockedTasks.length > 0 && this.blockedTasks.length === this.taskCount;
    if (unreachedCall === undefined) {
      for (const waiter of this.blockedTasks.splice(0)) waiter.resolve();
      if (isIdle) this.idle!.resolve();
    }
    if (step) {
      this.startTimer(() => {
        this.maySkip = true;
        this.notify();
      });
    } else if (unreachedCall !== undefined && (isIdle || isBlocked)) {
      this.startTimer(() => this.options.onError(createUnreachedStepError(unreachedCall)));
    }
  }

  /** The first result that the function is waiting for. */
  private findDeliverable(): StepRow | undefined {
    const next = this.history.results[this.nextIndex];
    if (!next || this.receivers.has(next.name)) return next;
    const steps = Array.from(this.receivers.keys(), (name) => this.history.find(name)!).filter(hasResult);
    return steps.sort((a, b) => a.position! - b.position!)[0];
  }

  private async deliver(step: StepRow): Promise<void> {
    const verdict = await this.options.readResult(step);
    this.receivers.get(step.name)!.resolve(verdict);
    this.receivers.delete(step.name);
    this.deliveredNames.add(step.name);
    this.lastPosition = Math.max(this.lastPosition, step.position!);
    while (this.deliveredNames.has(this.history.results[this.nextIndex]?.name as string)) this.nextIndex++;
    this.isPollScheduled = false;
    this.notify();
  }

  private startTimer(onTimeout: () => void): void {
    this.timer = setTimeout(onTimeout, this.options.reachTimeoutMs);
  }
}
