import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import type { BatchJob } from '../scheduling/batch-queue';
import type { BatchAttempt } from '../scheduling/batch-run';
import { Batcher } from '../scheduling/batcher';
import type { Database } from '../transaction/database';
import { retryQueued } from '../transaction/retry';
import { getCompletionType } from '../idempotency/stored-outcome';
import type { RunInRequest } from '../idempotency/context';
import { parse } from '../core/validation';
import { toCanonicalJson } from '../core/json';
import type { AnyOutcome } from '../core/results';
import { getOutcome, findRecords, type AnyVerdict } from '../idempotency/record';
import {
  checkScope,
  createInvalidOutcome,
  createRequest,
  requestOptions,
  type Request,
} from '../idempotency/request';
import { executeRequestBatch } from '../idempotency/request-batch';
import type { Command, Job } from './command';
import { planLocks } from './lock-rows';
import { upgradeOutcome } from './stored-results';
import type { ShopConfig } from './unit-of-work';

type ShopRequest = Request & Job & BatchJob & { manager: TransactionManager };

/** An order's lines are not known until it is read, so a command on one counts as this many. */
const ORDER_WEIGHT = 25;

/**
 * Takes a command from its caller to the database:
 *
 *   send                  validates and hashes the input
 *   retryQueued           makes attempts until one succeeds or `timeoutMs` passes
 *   Batcher               puts concurrent attempts in one transaction
 *   runTransaction        is admitted, and opens a Prisma interactive transaction
 *   executeRequestBatch   checks the ids, takes the locks of `planLocks`, applies each command's rule, and saves
 *   Store                 builds the statements (dialects/<provider>/store.ts)
 *   Session               adds the server's timeouts to them
 *   Transaction.executor  passes each through the Guard, which runs one at a time, and the Watchdog
 *   Executor              sends it through Prisma or straight to pg (prisma/driver.ts, or prisma/v8/executor.ts)
 *
 * The Client API store (prisma/client-store.ts) makes model calls instead, which prisma/routing.ts passes to the Guard.
 */
export class Dispatcher {
  /** One for each connection pool. */
  private readonly batchers = new WeakMap<Database, Batcher<ShopRequest, AnyOutcome>>();

  constructor(
    private readonly config: ShopConfig,
    private readonly groupCommit: boolean | undefined,
  ) {}

  send(
    manager: TransactionManager,
    operation: string,
    command: Command,
    given: unknown,
    givenOptions: unknown = {},
  ): Promise<AnyOutcome> {
    const options = checkScope(manager.settings, parse(requestOptions, givenOptions));
    if (!options.ok) return Promise.resolve(createInvalidOutcome(options.error, givenOptions));
    const parsed = parse(command.input, given);
    if (!parsed.ok) {
      const hasEmptyLines = Object(given).lines?.length === 0 && options.value.requestId !== undefined;
      const invalid = createInvalidOutcome(parsed.error, givenOptions);
      return hasEmptyLines
        ? getMismatchIfApplied(manager, operation, options.value, invalid)
        : Promise.resolve(invalid);
    }

    const input = parsed.value;
    const hashed = toCanonicalJson(command.getHashedInput?.(input) ?? input);
    const { id, hash, storeRefusal } = createRequest(operation, hashed, options.value);
    assertOutsideCallback(operation, id.requestId);
    const orderId = command.getOrderId?.(input);
    const rowKeys = orderId ? [orderId] : command.listStockKeys(input, undefined).map(({ sku }) => sku);
    const request = {
      id,
      hash,
      storeRefusal,
      command,
      input,
      rowKeys,
      manager,
      batchKey: (this.groupCommit ?? !manager.dependsOnCaller) ? manager : undefined,
      weight: orderId ? ORDER_WEIGHT : rowKeys.length,
    };
    const call = {
      operation,
      requestId: id.requestId,
      signal: options.value.signal,
      getCompletionType,
      isPartOfJob: command.isMaintenance,
    };
    const batcher = this.batchers.getOrInsertComputed(
      manager.database,
      () => new Batcher((attempt) => this.executeBatch(attempt)),
    );
    return retryQueued(manager.settings, call, batcher.submit.bind(batcher, request));
  }

  /** Runs a command in the transaction of a `once.run`, under that request's id. */
  async sendWithin(runInRequest: RunInRequest, command: Command, given: unknown): Promise<AnyVerdict> {
    const parsed = parse(command.input, given);
    if (!parsed.ok) return parsed;
    // Two concurrent calls would share the transaction's locks and could both sell the last unit, so they are serialized.
    return runInRequest(async ({ store, session }, id) => {
      const job = { command, input: parsed.value, id };
      const plan = planLocks({ store, session }, this.config, [job]);
      const work = await plan.complete(await store.load(plan.lookups));
      const verdict = work.decide(job, new Date().toISOString());
      await store.save(work.getChanges());
      const orderId = command.getOrderId?.(job.input);
      // One request can change an order several times, so the row may exist.
      if (verdict.ok && orderId)
        await store.insertOrFind(this.config.tables.answers, { ...id, orderId, operation: 'shop.within' });
      return verdict;
    });
  }

  private executeBatch({
    firstJob,
    calls,
    options,
    begin,
    recordWrite,
  }: BatchAttempt<ShopRequest>): Promise<AnyOutcome[]> {
    return firstJob.manager.runTransaction(calls, options, async (tx) => {
      const { jobs, contention } = begin(tx.limits);
      const outcomes = await executeRequestBatch(
        tx,
        jobs,
        (requests) => planLocks(tx, this.config, requests, contention),
        recordWrite,
      );
      return outcomes.map((outcome, index) => upgradeOutcome(jobs[index]!.id.operation, outcome));
    });
  }
}

/**
 * A checkout that empties its cart finds no lines when it is sent again. Its caller must not get
 * `invalid_input` for an order that was placed.
 */
async function getMismatchIfApplied(
  manager: TransactionManager,
  operation: string,
  { requestId = '', scope = '', signal }: { requestId?: string; scope?: string; signal?: AbortSignal },
  fallback: AnyOutcome,
): Promise<AnyOutcome> {
  const [record] = await manager.read({ operation, requestId, signal }, (tx) =>
    findRecords(tx, [{ requestId, operation, scope }]),
  );
  return record?.applied ? getOutcome(record, '') : fallback;
}
