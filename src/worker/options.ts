import { z } from 'zod';
import { callback, exactKey, MAX_DELAY_MS, parseOrThrow } from '../core/validation';
import { OrderOnceError } from '../core/errors';
import type { Once } from '../once/once';
import { onceRuntime, type Runtime } from '../once/runtime';
import { deliveryOptions, type DeliveryFailure, type DeliveryOptions } from '../outbox/deliver';
import type { OutboxHandler, Topics } from '../outbox/message';
import type { ShopEvents } from '../shop/events';
import type { Shop } from '../shop/shop';
import type { Workflow } from '../workflow/types';

/** An interface is not assignable to `StoredValue`, which the parameter of an untyped handler requires. */
type WithoutInterfaces<Value> = { [Key in keyof Value]: WithoutInterfaces<Value[Key]> };

type Payloads = Topics & WithoutInterfaces<Omit<ShopEvents, keyof Topics>>;

/** A handler for each topic. Until `Topics` has a member, any other topic is accepted too. */
export type Handlers = {
  [Topic in keyof Payloads]?: OutboxHandler<Payloads[Topic], Topic>;
} & ([keyof Topics] extends [never] ? Record<string, UntypedHandler | undefined> : unknown);

/** A method's parameter is bivariant, which lets the handler of a shop event match the index signature too. */
type UntypedHandler = {
  handle(message: Parameters<OutboxHandler<unknown>>[0], options: Parameters<OutboxHandler>[1]): unknown;
}['handle'];

/** What failed: a handler, a workflow, or one of the worker's own tasks. */
export type WorkerErrorContext =
  | ({ source: 'handler' } & DeliveryFailure)
  | { source: 'workflow'; name: string; id: string; requestId: string; isDead: boolean }
  | { source: 'outbox' | 'resume' | 'holds' | 'prune' | 'status' };

type WorkerOnce = Pick<Once<unknown>, 'prune' | 'getStatus'>;
type WorkerShop = Pick<Shop, 'releaseExpired' | 'getStatus'> & { once: WorkerOnce };
type WorkerWorkflow = Pick<Workflow<unknown, unknown>, 'name' | 'resume'>;

/** With `shop`, the worker also releases expired holds. */
export type WorkerOptions = WorkerSettings &
  ({ shop: WorkerShop; once?: undefined } | { once: WorkerOnce; shop?: undefined });

interface WorkerSettings extends DeliveryOptions {
  /** By topic. Messages of other topics are not read. */
  handlers?: Handlers;
  /** The workflows to resume after a failure or a crash. */
  workflows?: readonly WorkerWorkflow[];
  /** Results and delivered messages older than this are pruned. Without it, nothing is pruned. */
  retentionMs?: number;
  /** How many messages of each topic, and workflows of each name, run at once. Default 10. */
  concurrency?: number;
  /** How often a started worker polls for messages. For workflows and holds, the interval is five times as long. Default 1,000. */
  pollIntervalMs?: number;
  /** Is called with every error. What it throws is ignored. Default `console.error`. */
  onError?: (error: unknown, context: WorkerErrorContext) => unknown;
  /**
   * Calls `run`, which is a handler or a workflow, in the async context of its request's tenant.
   *
   * @example
   * around: ({ scope }, run) => tenant.run(scope, run)
   */
  around?: (request: { requestId: string; scope: string }, run: () => Promise<void>) => unknown;
  /**
   * Calls `run`, which releases holds or prunes, in a context that sees the rows: once for each tenant, or once
   * as a role that sees all rows. Required for those tasks with `onBegin`.
   *
   * @example
   * aroundMaintenance: async (run) => {
   *   for (const id of await listTenantIds()) await tenant.run(id, run);
   * }
   */
  aroundMaintenance?: (run: () => Promise<void>) => unknown;
}

const hasMethod = (name: string) => (value: unknown) => typeof Object(value)[name] === 'function';

const workerOptions = z
  .strictObject({
    ...deliveryOptions.shape,
    shop: z.custom<WorkerShop>(hasMethod('releaseExpired'), 'must be what createShop returned').optional(),
    once: z.custom<WorkerOnce>().optional(),
    handlers: z.record(exactKey, callback<OutboxHandler>()).default({}),
    workflows: z
      .array(z.custom<WorkerWorkflow>(hasMethod('resume'), 'must be what once.workflow returned'))
      .default([]),
    retentionMs: z.int().min(1).optional(),
    pollIntervalMs: z
      .int()
      .min(1)
      .max(Math.floor(MAX_DELAY_MS / 5))
      .default(1000),
    onError: callback<NonNullable<WorkerSettings['onError']>>().optional(),
    around: callback<NonNullable<WorkerSettings['around']>>().optional(),
    aroundMaintenance: callback<NonNullable<WorkerSettings['aroundMaintenance']>>().optional(),
  })
  .refine(({ shop, once }) => !shop !== !once, 'must have either shop or once');

/** @internal */
export interface WorkerConfig extends z.output<typeof workerOptions> {
  once: WorkerOnce;
  runtime: Runtime;
}

/** @internal */
export function parseWorkerOptions(given: WorkerOptions): WorkerConfig {
  const options = parseOrThrow(workerOptions, given);
  const once = options.once ?? options.shop!.once;
  const runtime = parseOrThrow(z.object({ once: onceRuntime }), { once }).once;
  if (runtime.settings.onBegin) {
    if (options.workflows.length > 0 && !options.around)
      throw createTenantError(
        '`workflows` needs `around`, as in: ({ scope }, run) => tenant.run(scope, run)',
      );
    if ((options.shop || options.retentionMs) && !options.aroundMaintenance)
      throw createTenantError(
        '`shop` and `retentionMs` need `aroundMaintenance` to call `run` for each tenant.',
      );
  }
  return { ...options, once, runtime };
}

const createTenantError = (remedy: string): OrderOnceError =>
  new OrderOnceError('invalid_input', `A worker has no tenant to give onBegin, so ${remedy}`);
