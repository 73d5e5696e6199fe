import type { z } from 'zod';
import type { PageQuery } from '../core/pagination';
import type { Refusal, Verdict } from '../core/results';
import type { Storable, StoredValue } from '../core/serialization';
import type { Refusing, RunContext } from '../idempotency/context';
import type { RequestOptions, Scope } from '../idempotency/request';
import type { CheckResult, RefusalOf, RunOutcome, ValueOf } from '../idempotency/result-types';
import type { CallbackOptions } from '../idempotency/run';

/** What a `step.call` callback receives. */
export interface CallContext {
  /** A UUID that is the same whenever this step of this request runs. Pass it to the provider. */
  idempotencyKey: string;
  /** Aborts when the execution has failed or timed out. */
  signal: AbortSignal;
}

/** A zod schema for the result of each call, by the step's name. */
export type ResultSchemas = Record<string, z.ZodType>;

/** Nothing, if the call `Name` has no schema or its result matches it. `Value` is unknown until the callback is inferred. */
type CheckSchema<Schemas, Name, Value> = Name extends keyof Schemas
  ? [unknown extends Value ? never : Value] extends [z.output<Schemas[Name]>]
    ? unknown
    : { 'The result must match its schema in resultSchemas': never }
  : unknown;

/** A workflow's effects. Each step needs a unique name, under which its result is stored. */
export interface Step<Client, Schemas = {}> {
  readonly requestId: string;
  /** Empty if the request has none. */
  readonly scope: string;
  /**
   * Runs a `once.run` callback in a transaction of its own, which commits at most once.
   *
   * @example
   * const order = await step.write('order', (context) => holdOrder(context, cart));
   * if (!order.ok) return step.refuse(order.error);
   */
  write<Result>(
    name: string,
    work: ((context: RunContext<Client>) => Promise<Result> | Result) & NoInfer<CheckResult<ValueOf<Result>>>,
    options?: CallbackOptions,
  ): Promise<Verdict<ValueOf<Result>, RefusalOf<Result>>>;
  /**
   * Calls something outside the database, holding no connection. `work` may run again, or concurrently,
   * with the same key. An error is retried unless it is a `NonRetryableError`, so return a decline as a value.
   *
   * @example
   * const payment = await step.call('pay', ({ idempotencyKey }) => charge(order.value, idempotencyKey));
   */
  call<Result, Name extends string = string>(
    name: Name,
    work: ((context: CallContext) => Promise<Result> | Result) &
      NoInfer<CheckResult<ValueOf<Result>> & CheckSchema<Schemas, Name, ValueOf<Result>>>,
  ): Promise<ValueOf<Result>>;
  /** Return this to end the workflow with a refusal. It undoes no earlier step. */
  refuse<const Refused extends Refusal>(refusal: Refused & Storable<Refused>): Refusing<Refused>;
}

export interface WorkflowOptions<Schemas = {}> {
  /** The time after the first commit at which `step.call` stops calling, since providers expire idempotency keys. Default 23 hours. */
  giveUpAfterMs?: number;
  /**
   * Types and validates the value that `resolve` takes for each named call. The call's own result must have that type.
   *
   * @example
   * resultSchemas: { pay: z.string().nullable() }
   */
  resultSchemas?: Schemas;
}

export type WorkflowRunOptions = Omit<RequestOptions, 'storeRefusal'>;

/** The outcome of a request whose workflow an operator has cancelled. Its earlier steps are not undone. */
export type WorkflowCancelled = Refusal<'workflow_cancelled'>;

export interface ResumeOptions {
  /** The most workflows to execute. Default 100. */
  limit?: number;
  /** How many run at once. Default 10. */
  concurrency?: number;
  /** Starts no further workflow, and aborts those that are executing. A later `resume` continues them. */
  signal?: AbortSignal;
  /** Starts no further workflow, and lets those that are executing finish. */
  stopSignal?: AbortSignal;
  /**
   * Calls `run` in the context of the request's tenant. Required with `onBegin` or a query extension.
   *
   * @example
   * around: ({ scope }, run) => tenant.run(scope, run)
   */
  around?: (request: { requestId: string; scope: string }, run: () => Promise<void>) => unknown;
  /** Is called with the error of each workflow that fails. What it throws is ignored. */
  onError?: (error: unknown, workflow: { id: string; requestId: string; isDead: boolean }) => unknown;
}

export interface ResumeReport {
  /** With a value or with a refusal. */
  finished: number;
  /** Failed, and will be retried. */
  failed: number;
  /** Became dead letters. */
  dead: number;
  /** Whether `limit` or a signal ended it while more workflows may be due. */
  hasMore: boolean;
}

export interface Workflow<Input, Result, Schemas = {}> {
  readonly name: string;
  /**
   * Begins the workflow, continues it, or replays its outcome. After the first commit, every error is
   * `outcome_unknown`: send the same id again, or leave it to `resume`.
   *
   * @example
   * const outcome = await checkout.run(cart, { requestId, scope: user.id });
   */
  run(
    input: Input & Storable<Input>,
    options?: WorkflowRunOptions,
  ): Promise<RunOutcome<Result | Refusing<WorkflowCancelled>>>;
  /**
   * Executes the running workflows of this name that are due. `createWorker` does so continuously.
   *
   * @example
   * const { finished, failed, dead, hasMore } = await checkout.resume();
   */
  resume(options?: ResumeOptions): Promise<ResumeReport>;
  /**
   * Stores the result of a call that has none, as the provider's records show it, and makes the workflow due.
   * The value can be corrected until a later step has begun. Returns false if it is too late, or `id` is unknown.
   *
   * @example
   * await checkout.resolve(letter.id, 'pay', { paid: true, id: 'pi_123' });
   */
  resolve<Value, Name extends string = string>(
    id: string,
    step: Name,
    value: Name extends keyof Schemas ? z.input<Schemas[Name]> : Value & Storable<Value>,
  ): Promise<boolean>;
}

export type WorkflowState = 'running' | 'dead' | 'finished' | 'cancelled';

export interface WorkflowsQuery extends PageQuery {
  name?: string;
  state?: WorkflowState;
  requestId?: string;
  scope?: Scope;
}

export interface WorkflowSummary {
  id: string;
  name: string;
  requestId: string;
  /** Empty if the request had none. */
  scope: string;
  state: WorkflowState;
  /** How many times `resume` has leased it since it began, or was resolved or retried. */
  attempts: number;
  /** While dead: the call that it waits for, or the recorded step that its function did not reach. */
  blockedStep: string | null;
  lastError: string | null;
  cancelReason: string | null;
  createdAt: string;
  /** While running: when `resume` may next lease it. */
  dueAt: string | null;
  /** When it finished or was cancelled. */
  endedAt: string | null;
}

export interface WorkflowStep {
  name: string;
  /** `unknown` if release 0.2.0 stored it. */
  kind: 'write' | 'call' | 'unknown';
  /** A `started` call may have taken effect. A `blocked` one was not made, because `giveUpAfterMs` had passed. */
  state: 'blocked' | 'started' | 'completed' | 'refused' | 'resolved';
  /** Null for a write. */
  idempotencyKey: string | null;
  attempts: number;
  startedAt: string | null;
  completedAt: string | null;
  /** The value or the refusal. Null if there is none yet, and once the workflow has finished. */
  result: StoredValue;
}

export interface WorkflowDetails extends WorkflowSummary {
  /** Null once the workflow has finished. */
  input: StoredValue;
  /** In the order in which they began. */
  steps: WorkflowStep[];
}
