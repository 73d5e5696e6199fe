import { z } from 'zod';
import { parseOrThrow } from '../core/validation';
import { getRunningRequest, joinRequest, type AnyContext } from '../idempotency/context';
import { createOnce, type Once } from '../once/once';
import type { OnceOptions } from '../once/options';
import { ONCE_TABLES, onceRuntime } from '../once/runtime';
import type { StatusOptions } from '../once/status';
import type { PrismaClientLike } from '../prisma/types';
import { createManagerGetter } from '../transaction/manager';
import { auditShop, type AuditOptions, type AuditReport } from './audit';
import { bindCommands, type CommandsWithin, type ShopCommands } from './commands';
import { Dispatcher } from './dispatch';
import { eraseCustomer, type EraseCustomerInput, type EraseReport } from './erasure/erase-customer';
import { SHOP_TOPICS, type ShopTopic } from './events';
import { createQueries, type Queries } from './queries';
import { getShopStatus, type ShopStatus } from './status';
import { releaseExpired, type ReleaseOptions, type ReleaseReport } from './release-expired';
import { upgradeOutcome } from './stored-results';
import { defineShopTables, SHOP_TABLES } from './tables';

export interface Shop<Client = PrismaClientLike> extends ShopCommands, Queries {
  /** `once.run` and the outbox, with this shop's settings. */
  once: Once<Client>;
  /**
   * The commands, in the transaction of a `once.run` callback. A refused one writes nothing.
   *
   * @example
   * const placed = await shop.within(context).placeOrder({ customer, lines });
   * if (!placed.ok) return context.refuse(placed.error);
   */
  within(context: AnyContext): CommandsWithin;
  /** Cancels held orders whose hold has expired, and returns them. */
  releaseExpired(options?: ReleaseOptions): Promise<ReleaseReport>;
  /**
   * Removes a customer's name, email and metadata from their orders and from the stored results and
   * messages of the requests that placed or changed them. Amounts and ids stay, and no request runs again. If it throws, call it again.
   *
   * @example
   * await shop.eraseCustomer({ customerId: user.id });
   */
  eraseCustomer(input: EraseCustomerInput): Promise<EraseReport>;
  /** Checks, concurrently with live traffic, that levels, movements, order lines and totals agree. */
  audit(options?: AuditOptions): Promise<AuditReport>;
  /** `once.getStatus`, and the expired holds that have not been released. */
  getStatus(options?: StatusOptions): Promise<ShopStatus>;
}

/** The options of `createOnce`, or else `once`, whose client and settings the shop then shares. */
export type ShopOptions<Client extends PrismaClientLike = PrismaClientLike> = ShopSettings &
  (OnceOptions<Client> | { once: Once<Client> });

interface ShopSettings {
  /** What `orderonce init --prefix` put before the names of the shop's models, such as `Shop` in `ShopOrder`. */
  prefix?: string;
  /**
   * Whether commands that arrive together share a transaction, which runs in the async context of one
   * of them. Default `true`, but `false` with `onBegin` or a client that has a query extension.
   */
  groupCommit?: boolean;
  /**
   * The topics to enqueue, each in the transaction of the command that causes it. `ShopEvents` has their payloads.
   *
   * @example
   * events: ['order.placed', 'order.cancelled']
   */
  events?: readonly ShopTopic[];
}

const shopOptions = z.strictObject({
  once: onceRuntime,
  prefix: z
    .string()
    .regex(
      /^[A-Z][A-Za-z0-9]{0,19}$/,
      'must be a capital letter and up to 19 more letters or digits, such as Shop',
    )
    .optional(),
  groupCommit: z.boolean().optional(),
  events: z.array(z.enum(SHOP_TOPICS)).default([]),
});

/**
 * Orders and stock on the application's own PrismaClient. Create one for each client, and reuse it.
 *
 * @example
 * export const shop = createShop({ prisma });
 */
export function createShop<Client extends PrismaClientLike>(options: ShopOptions<Client>): Shop<Client> {
  const { prefix, groupCommit, events, ...rest } = options;
  const { once, ...unknownOptions } = 'once' in rest ? rest : { once: createOnce(rest) };
  const { once: runtime, ...settings } = parseOrThrow(shopOptions, {
    once,
    prefix,
    groupCommit,
    events,
    ...unknownOptions,
  });
  const tables = defineShopTables(settings.prefix);
  const getManager = createManagerGetter(runtime.getClient, runtime.settings, [
    ...ONCE_TABLES,
    ...Object.values(tables),
  ]);
  const dispatcher = new Dispatcher({ tables, topics: new Set(settings.events) }, settings.groupCommit);
  const shop: Shop<Client> = {
    ...bindCommands<ShopCommands>(
      (command, operation) => (input, request) =>
        Promise.try(() => dispatcher.send(getManager(), operation, command, input, request)),
    ),
    ...createQueries(getManager, tables),
    once: addOutcomeUpgrade(once),
    within(context) {
      const inRequest = joinRequest(getRunningRequest('shop.within', context), getManager);
      return bindCommands<CommandsWithin>(
        (command) => (input) => dispatcher.sendWithin(inRequest, command, input),
      );
    },
    releaseExpired: async (given) => releaseExpired(getManager(), tables, dispatcher, given),
    eraseCustomer: async (given) => eraseCustomer(getManager(), tables, given),
    getStatus: async (given) => getShopStatus(getManager(), tables, given),
    audit: async (given) => auditShop(getManager(), tables, given),
  };
  return Object.assign(shop, { [SHOP_TABLES]: tables });
}

function addOutcomeUpgrade<Client>(once: Once<Client>): Once<Client> {
  return {
    ...once,
    get: (id) => once.get(id).then((outcome) => outcome && upgradeOutcome(id.operation, outcome)),
    abandon: (id) => once.abandon(id).then((outcome) => upgradeOutcome(id.operation, outcome)),
  };
}
