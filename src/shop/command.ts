import type { z } from 'zod';
import { refuse, type Refusal } from '../core/results';
import type { PendingEvent } from './events';
import type { Order } from './order';
import type { LevelChange, Product, InventoryView, Stock, StockPolicy } from './stock';
import type { StockKey } from './tables';

/** All that `decide` can read. It has no side effects. */
export interface CommandContext extends InventoryView {
  now: string;
  requestId: string;
  findOrder(id: string): Order | undefined;
  createOrderId(): string;
  /** The product's stock at every location. Loaded only for a command that changes its policy. */
  listProductStock(sku: string): Stock[];
  /** Whether an order has an open, untracked line of the product. Loaded for the same commands. */
  hasOpenUntrackedLine(sku: string): boolean;
}

/** An accepted request: its result, and the changes to make. */
export interface Acceptance<Value> {
  ok: true;
  value: Value;
  product?: Product;
  order?: Order;
  levelChanges?: LevelChange[];
  /** `stock.changed` is not listed here: it follows from `levelChanges`. */
  event?: PendingEvent;
}

export type Decision = Acceptance<unknown> | { ok: false; error: Refusal };

/** `Given` is the input as callers write it, `Input` the same once it has been validated. */
export interface Command<Given = unknown, Input = unknown, Result extends Decision = Decision> {
  /** Exists only for the compiler. */
  readonly given?: Given;
  /**
   * Its output is hashed. A field added later must stay absent when it is omitted, or the retry of an
   * older request would be a `request_mismatch`.
   */
  input: z.ZodType<Input>;
  /** Overrides what is hashed, to match the hashes that a release has stored. */
  getHashedInput?(input: Input): unknown;
  /** Whether it writes the products that it names, and does not just read them. */
  savesProduct?: true;
  /** The policy that it sets on those products. */
  getStockPolicy?(input: Input): StockPolicy | undefined;
  /** Whether it only decrements `onHand`, and so creates a level only for a backorder. */
  onlyDecrements?: true;
  /** Whether it is one of many that a maintenance job sends. */
  isMaintenance?: true;
  /** The order to lock first. */
  getOrderId?(input: Input): string;
  /** The products to read and the levels to lock. */
  listStockKeys(input: Input, order: Order | undefined): StockKey[];
  decide(input: Input, context: CommandContext): Result;
}

/** A command with its validated input. */
export interface Job {
  command: Command;
  input: unknown;
  /** The order id and the SKUs that it locks, as far as they are known. */
  rowKeys?: string[];
}

type CommandRules<Input, Result extends Decision> = Omit<Command<never, Input, Result>, 'input' | 'given'>;

/** Validates what callers write as `Given`, which is the interface that they see. The compiler checks that the two agree. */
export type InputSchema<Given, Input> = z.ZodType<Input, Given> & { given?: Given };

/** `defineInput<PlaceOrderInput>()(schema)`: fails to compile unless the schema takes exactly that interface's fields. */
export const defineInput =
  <Given>() =>
  <Schema extends z.ZodType>(
    schema: Schema & SameFields<Given, z.input<Schema>>,
  ): InputSchema<Given, z.output<Schema>> =>
    schema as unknown as InputSchema<Given, z.output<Schema>>;

type SameFields<Given, Accepted> = [Given, Accepted, keyof Given, keyof Accepted] extends [
  Accepted,
  Given,
  keyof Accepted,
  keyof Given,
]
  ? unknown
  : { 'The schema and the interface differ': never };

export function defineCommand<Given, Input, Result extends Decision>(
  command: { input: InputSchema<Given, Input> } & CommandRules<NoInfer<Input>, Result>,
): Command<Given, Input, Result> {
  return command;
}

export type OrderNotFound = Refusal<'order_not_found'> & { orderId: string };

/** The fields of every command on an existing order. */
export interface OrderInput {
  orderId: string;
  /** With it, another customer's order is `order_not_found`. Pass it whenever the request comes from a customer. */
  customerId?: string;
}

/** A command on an existing order. Another customer's order is refused as `order_not_found`. */
export function defineOrderCommand<Given, Input extends OrderInput, Result extends Decision>(command: {
  input: InputSchema<Given, Input>;
  listStockKeys(input: NoInfer<Input>, order: Order): StockKey[];
  decide(input: NoInfer<Input>, order: Order, context: CommandContext): Result;
}): Command<Given, Input, Result | { ok: false; error: OrderNotFound }> {
  return {
    input: command.input,
    getOrderId: (input) => input.orderId,
    listStockKeys: (input, order) => (order ? command.listStockKeys(input, order) : []),
    decide(input, context) {
      const { orderId, customerId } = input;
      const order = context.findOrder(orderId);
      if (order && (customerId === undefined || customerId === order.customer.id)) {
        return command.decide(input, order, context);
      }
      return refuse('order_not_found', `No such order: ${orderId}.`, { orderId });
    },
  };
}
