import { getCallSites } from 'node:util';
import type { PrismaClientLike } from '../prisma/types';
import { runOutside } from '../transaction/callback';
import {
  discardDeadLetter,
  listDeadLetters,
  retryDeadLetter,
  retryDeadLetters,
  type DeadLetter,
  type DeadLetterQuery,
} from './dead-letters';
import { drainOutbox, type DrainHandler, type DrainOptions, type DrainReport } from '../outbox/drain';
import { listRequests, type RequestsQuery, type RequestSummary } from '../idempotency/list-requests';
import { getStatus, type Status, type StatusOptions } from './status';
import type { RunContext } from '../idempotency/context';
import { abandonRequest, findOutcome, type RequestId } from '../idempotency/lookup';
import type { OnceOptions } from './options';
import { createRuntime, RUNTIME } from './runtime';
import type { Outcome, Refusal } from '../core/results';
import type { Page } from '../core/pagination';
import { prune, type PruneOptions, type PruneReport } from '../idempotency/prune';
import type { CheckResult, RunOutcome, ValueOf } from '../idempotency/result-types';
import { runRequest, type RunRequest } from '../idempotency/run';
import type { Work } from '../idempotency/run-callback';
import type { Storable, StoredValue } from '../core/serialization';
import { cancelWorkflow } from '../workflow/operations';
import { WORKFLOW_PRUNING } from '../workflow/prune';
import { getWorkflow, listWorkflows } from '../workflow/queries';
import type {
  ResultSchemas,
  Step,
  Workflow,
  WorkflowDetails,
  WorkflowOptions,
  WorkflowsQuery,
  WorkflowSummary,
} from '../workflow/types';
import { defineWorkflow } from '../workflow/workflow';

type StoredOutcome = Outcome<StoredValue, Refusal>;

export interface Once<Client> {
  /** The `prisma` option. Inside a callback, every query on it is part of that callback's transaction. */
  readonly prisma: Client;
  /**
   * Runs `work`, and all that it starts, on the pool even inside a callback. Its writes survive a rollback,
   * and are repeated by a retry.
   *
   * @example
   * await once.runOutside(() => prisma.loginAttempt.create({ data: { email } }));
   */
  runOutside<Result>(work: () => Result): Promise<Awaited<Result>>;
  /**
   * Runs `work` in a transaction that also stores its result under the request's id. It may be
   * called more than once, but commits at most once, and a replay skips it. So it must have no
   * effect outside the transaction; for those there is `context.enqueue`.
   *
   * If `work` throws, nothing is saved. Whatever is thrown, it is safe to send the same id again.
   *
   * @example
   * const outcome = await once.run({ operation: 'signUp', requestId, input: { email } }, ({ tx }) =>
   *   tx.user.create({ data: { email } }),
   * );
   * if (outcome.ok) console.log(outcome.value.id, outcome.replayed);
   */
  run<Input, Result>(
    request: RunRequest<Input & Storable<Input>>,
    work: ((context: RunContext<Client>) => Promise<Result> | Result) & NoInfer<CheckResult<ValueOf<Result>>>,
  ): Promise<RunOutcome<Result>>;
  /**
   * Defines a request of several steps, some of which call outside the database. `body` is called again
   * after a failure, and finished steps return their stored results. So it must depend only on its
   * input and those results, and have no effect outside a step.
   *
   * @example
   * const checkout = once.workflow('checkout', async (cart: Cart, step) => {
   *   const order = await step.write('order', (context) => holdOrder(context, cart));
   *   if (!order.ok) return step.refuse(order.error);
   *   return step.call('pay', ({ idempotencyKey }) => charge(order.value, idempotencyKey));
   * });
   */
  workflow<Input, Result, Schemas extends ResultSchemas = {}>(
    name: string,
    body: ((input: Input, step: Step<Client, NoInfer<Schemas>>) => Promise<Result>) &
      NoInfer<CheckResult<ValueOf<Result>>>,
    options?: WorkflowOptions<Schemas>,
  ): Workflow<Input, Result, Schemas>;
  /**
   * A page of workflows, newest first.
   *
   * @example
   * const { items } = await once.listWorkflows({ name: 'checkout', state: 'running' });
   */
  listWorkflows(query?: WorkflowsQuery): Promise<Page<WorkflowSummary>>;
  /**
   * A workflow with its steps, or null if there is none with this id.
   *
   * @example
   * const workflow = await once.getWorkflow(letter.id);
   */
  getWorkflow(id: string): Promise<WorkflowDetails | null>;
  /**
   * Ends a running or dead workflow with the refusal `workflow_cancelled`. It undoes no step. Returns the workflow
   * with the steps that may have taken effect, or null if `id` is unknown. An ended workflow is returned unchanged.
   *
   * @example
   * const workflow = await once.cancelWorkflow(letter.id, { reason: 'Refunded by support' });
   */
  cancelWorkflow(id: string, options: { reason: string }): Promise<WorkflowDetails | null>;
  /**
   * The stored outcome. Null is not final, since a COMMIT may be in flight; `abandon` makes it final.
   * Like `abandon`, it throws `outcome_unknown` for a workflow that has begun and is not finished.
   *
   * @example
   * const outcome = await once.get({ operation: 'shop.placeOrder', requestId, scope: user.id });
   */
  get(id: RequestId): Promise<StoredOutcome | null>;
  /**
   * The stored outcome, or else `request_abandoned`: the request can then never commit.
   *
   * @example
   * const outcome = await once.abandon({ operation: 'checkout', requestId, scope: user.id });
   */
  abandon(id: RequestId): Promise<StoredOutcome>;
  /**
   * Deletes old results, delivered messages and ended workflows, in batches. Request ids are kept, so no request runs again.
   * With `scope`, it deletes only that scope's rows, and also its dead messages. Unfinished workflows are kept.
   *
   * @example
   * await once.prune({ before: new Date(Date.now() - 30 * 86_400_000) });
   */
  prune(options: PruneOptions): Promise<PruneReport>;
  /**
   * A page of one scope's requests, newest first.
   *
   * @example
   * const { items } = await once.listRequests({ scope: user.id });
   */
  listRequests(query: RequestsQuery): Promise<Page<RequestSummary>>;
  /**
   * The backlog and the dead letters of each topic and workflow, for a health check.
   *
   * @example
   * const { ok, problems } = await once.getStatus();
   */
  getStatus(options?: StatusOptions): Promise<Status>;
  /**
   * Delivers the messages that are due, each at least once and in no fixed order. `createWorker` does so continuously.
   *
   * @example
   * await once.drainOutbox(({ id, payload }) => sendEmail(payload, { idempotencyKey: id }), { topics: ['email'] });
   */
  drainOutbox<const Topic extends string = string>(
    handler: NoInfer<DrainHandler<Topic>>,
    options: DrainOptions<Topic>,
  ): Promise<DrainReport>;
  /** A page of the messages and workflows that are no longer retried. */
  listDeadLetters(query?: DeadLetterQuery): Promise<Page<DeadLetter>>;
  /** Calls `retryDeadLetter` for each dead letter whose topic or workflow name is `topic`. */
  retryDeadLetters(query: { topic: string }): Promise<{ retried: number }>;
  /** Deletes a dead message. False if there is none with this id. For a dead workflow, use `cancelWorkflow`. */
  discardDeadLetter(id: string): Promise<boolean>;
  /** Resets a dead letter's attempts and makes it due. Returns false if no dead letter has this id. */
  retryDeadLetter(id: string): Promise<boolean>;
}

/**
 * Exactly-once writes to the application's own tables. It does not need the shop's tables.
 * Create one for each client, and reuse it.
 *
 * @example
 * export const once = createOnce({ prisma: new PrismaClient({ adapter }) });
 */
export function createOnce<Client extends PrismaClientLike>(options: OnceOptions<Client>): Once<Client> {
  const runtime = createRuntime(options);
  const { getManager } = runtime;
  // The types of results are known only to the compiler, and are asserted where stored text becomes one.
  const once: Once<Client> = {
    prisma: options.prisma,
    runOutside,
    // Not an async function, whose extra promises add up over 100,000 waiting calls.
    run: (request, work) =>
      Promise.try(() => runRequest(getManager(), request, work as Work)) as Promise<never>,
    workflow(name, body, settings) {
      const site = { client: options.prisma, getManager, fileName: getCallSites(2)[1]?.scriptName };
      return defineWorkflow({ ...settings, name, body }, site) as never;
    },
    listWorkflows: async (query) => listWorkflows(getManager(), query),
    getWorkflow: async (id) => getWorkflow(getManager(), id),
    cancelWorkflow: async (id, settings) => cancelWorkflow(getManager(), { id, options: settings }),
    get: async (id) => findOutcome(getManager(), id) as Promise<StoredOutcome | null>,
    abandon: async (id) => abandonRequest(getManager(), id) as Promise<StoredOutcome>,
    prune: async (settings) => prune(getManager(), settings, WORKFLOW_PRUNING),
    drainOutbox: async (handler, settings) => drainOutbox(getManager(), handler, settings),
    listDeadLetters: async (query) => listDeadLetters(getManager(), query),
    retryDeadLetters: async (query) => retryDeadLetters(getManager(), query),
    discardDeadLetter: async (id) => discardDeadLetter(getManager(), id),
    listRequests: async (query) => listRequests(getManager(), query),
    getStatus: async (settings) => getStatus(getManager(), settings),
    retryDeadLetter: async (id) => retryDeadLetter(getManager(), id),
  };
  return Object.assign(once, { [RUNTIME]: runtime });
}
