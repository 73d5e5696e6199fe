import { AsyncLocalStorage } from 'node:async_hooks';
import { z } from 'zod';
import { OrderOnceError } from '../core/errors';
import { CallObserver } from '../core/telemetry';
import { callback, exactKey, parseOrThrow } from '../core/validation';
import { CallbackOutput, RefusalResult, type StoredVerdict } from '../idempotency/callback-output';
import type { AnyOutcome } from '../core/results';
import type { AnyVerdict } from '../idempotency/record';
import { callbackOptions, type CallbackOptions } from '../idempotency/run';
import type { Work } from '../idempotency/run-callback';
import { readVerdict } from '../idempotency/stored-outcome';
import { assertOutsideCallback } from '../transaction/callback';
import type { Definition } from './definitions';
import { hasResult, getVerdict } from './history';
import type { Journal } from './journal';
import { assertCallAllowed, planCall, planFinish, planWrite, type FailedStep, type StepStart } from './plans';
import { StepScheduler } from './scheduler';
import type { CallContext } from './types';

type CallWork = (context: CallContext) => unknown;

const MAX_REACH_TIMEOUT_MS = 1000;

const stepArguments = z.object({
  name: exactKey,
  callback: callback(),
  options: callbackOptions.optional(),
});

/** The `step.call` whose callback started the running code. */
const runningCall = new AsyncLocalStorage<{ execution: Execution; name: string }>();

/** One call of a workflow's function, which replays the steps that have results. */
export class Execution {
  /** The step whose error ended it, if one did. */
  failedStep?: FailedStep;
  private readonly controller = new AbortController();
  private readonly signal = this.controller.signal;
  private readonly outcome = Promise.withResolvers<AnyOutcome>();
  private readonly scheduler: StepScheduler;
  private hasReturned = false;

  constructor(
    private readonly definition: Definition,
    private readonly journal: Journal,
  ) {
    const { manager, history } = journal;
    this.scheduler = new StepScheduler(history, {
      readResult: (step) => readVerdict(manager, getVerdict(step)),
      onError: (error) => this.abort(error),
      signal: this.signal,
      reachTimeoutMs: Math.min(MAX_REACH_TIMEOUT_MS, manager.settings.timeoutMs / 4),
    });
    journal.onChange = () => this.scheduler.notify();
  }

  /** Rejects at a step's first error, even if the function catches it: errors are not stored, so a replay would differ. */
  run(): Promise<AnyOutcome> {
    this.runFunction().then(this.outcome.resolve, (error: unknown) => this.abort(error));
    return this.outcome.promise;
  }

  /** Stops the steps that are in flight, and rejects later ones. */
  abort(reason: unknown): void {
    if (this.signal.aborted) return;
    this.outcome.reject(reason);
    this.controller.abort(reason);
    this.scheduler.rejectAll(reason);
  }

  private async runFunction(): Promise<AnyOutcome> {
    const { journal, signal } = this;
    const { requestId, scope } = journal.id;
    const output = new CallbackOutput(requestId);
    const step = {
      requestId,
      scope,
      write: (name: string, work: Work, options?: CallbackOptions) =>
        this.startStep('write', { name, callback: work, options }, (start) =>
          this.executeWrite(start, work, options),
        ),
      call: (name: string, work: CallWork) =>
        this.startStep('call', { name, callback: work }, (start) => this.executeCall(start, work)),
      refuse: output.refuse,
    };
    if (journal.mayHaveBegun) await journal.load(signal);
    const result = await this.definition.body(await journal.manager.readValue(journal.input), step);
    await this.scheduler.waitUntilIdle();
    this.hasReturned = true;
    const stored = output.toVerdict(result);
    const verdict = await readVerdict(journal.manager, stored);
    if (await this.shouldStore(verdict))
      await journal.commit({ signal }, planFinish(journal.history, stored));
    return { requestId, replayed: false, ...verdict };
  }

  /** Malformed input leaves the id free, unless this execution or another has committed something. */
  private async shouldStore(verdict: AnyVerdict): Promise<boolean> {
    const { journal } = this;
    if (verdict.ok || verdict.error.code !== 'invalid_input' || journal.mayHaveBegun) return true;
    await journal.load(this.signal);
    return journal.mayHaveBegun;
  }

  private startStep(
    kind: 'write' | 'call',
    args: { name: string; callback: unknown; options?: unknown },
    executeStep: (start: StepStart) => Promise<void>,
  ): Promise<unknown> {
    const result = Promise.try(async () => {
      const { name } = this.checkStep(args);
      const start = { name, startedAfter: this.scheduler.lastPosition };
      const delivery = this.scheduler.waitForResult(name);
      if (this.hasResult(name)) this.observeStep(name).report({ type: 'replay' }, 1);
      else
        this.scheduler.runTask(() =>
          executeStep(start).catch((error) => this.failStep({ ...start, kind }, error)),
        );
      const verdict = await delivery;
      return kind === 'call' && verdict.ok ? verdict.value : verdict;
    });
    result.catch((error: unknown) => this.hasReturned || this.abort(error));
    return result;
  }

  private checkStep(args: unknown): { name: string } {
    this.signal.throwIfAborted();
    if (this.hasReturned) throw new Error('This workflow has ended. Await each step before it returns.');
    const { name } = parseOrThrow(stepArguments, args);
    const { requestId } = this.journal.id;
    assertOutsideCallback(`The step ${name}`, requestId);
    const outer = runningCall.getStore();
    if (outer?.execution === this) {
      const message = `The step ${name} was started inside the call ${outer.name}, which a replay skips. Start it from the workflow's function.`;
      throw new OrderOnceError('invalid_input', message, { requestId });
    }
    if (this.journal.history.markReached(name)) return { name };
    const message = `The workflow has two steps named ${name}. Each needs a unique name.`;
    throw new OrderOnceError('invalid_input', message, { requestId });
  }

  private hasResult(name: string): boolean {
    return hasResult(this.journal.history.find(name));
  }

  private failStep(step: FailedStep, error: unknown): void {
    if (!this.signal.aborted) this.failedStep = step;
    this.abort(error);
  }

  private async executeWrite(start: StepStart, work: Work, options?: CallbackOptions): Promise<void> {
    const { journal, signal } = this;
    await journal.commit({ ...options, signal, step: start.name }, planWrite(journal.history, start, work));
  }

  private async executeCall(start: StepStart, work: CallWork): Promise<void> {
    const { journal, signal, definition } = this;
    const { name } = start;
    const plan = planCall(journal.history, start, definition.giveUpAfterMs);
    while (!(await journal.commit({ signal }, plan)) && !this.hasResult(name))
      await this.scheduler.waitForRecordedCalls();
    signal.throwIfAborted();

    const observer = this.observeStep(name);
    if (this.hasResult(name)) return observer.report({ type: 'replay' }, 1);
    try {
      const step = journal.history.find(name)!;
      // Again, since the commit took time, and has synchronized the clock.
      assertCallAllowed(journal.workflow!, step, definition.giveUpAfterMs, journal.getTimestamp());
      const context = { idempotencyKey: step.idempotencyKey!, signal };
      // A Prisma promise starts when it is awaited, which must happen inside the span.
      const result = await runningCall.run({ execution: this, name }, () =>
        observer.runInSpan(async () => await work(context)),
      );
      await journal.addResult(name, this.toCallVerdict(result));
      observer.report({ type: 'done' }, 1);
    } catch (error) {
      observer.report({ type: 'give_up', reason: signal.aborted ? 'aborted' : 'error' }, 1);
      throw error;
    }
  }

  private observeStep(step: string): CallObserver {
    const { manager, id } = this.journal;
    const { operation, requestId } = id;
    const observer = new CallObserver({ operation, requestId, step }, manager.settings.onEvent);
    observer.report({ type: 'attempt' }, 1);
    return observer;
  }

  private toCallVerdict(result: unknown): StoredVerdict {
    const output = new CallbackOutput(this.journal.id.requestId);
    if (result instanceof RefusalResult)
      output.fail('step.refuse() must be returned by the workflow, not by a step');
    return output.toVerdict(result);
  }
}
