import type { InvalidInput, Outcome, RequestRefusal, Verdict } from '../../core/results';
import type { RequestOptions } from '../../idempotency/request';
import type { Command } from '../command';
import { adjustStock } from './adjust-stock';
import { cancelOrder } from './cancel-order';
import { confirmOrder } from './confirm-order';
import { countStock } from './count-stock';
import { fulfilOrder } from './fulfil-order';
import { placeOrder } from './place-order';
import { receiveStock } from './receive-stock';
import { returnOrder } from './return-order';
import { saveProduct } from './save-product';
import { transferStock } from './transfer-stock';

// To add a command, write its file in this directory with `defineCommand` or `defineOrderCommand`, and list it
// here. That adds it to the shop and to `shop.within`, with its types. Export its input type from src/index.ts.
//   - Its name has at most 27 characters, to fit OrderAnswer.operation.
//   - If it returns an order, list it in ../stored-results.ts. Erasure finds personal data only in such a result.
//   - Its events are declared in ../events.ts.
//   - A new kind of stock movement needs a migration of the CHECK constraint, and a rule in ../audit/orders.ts.
// The comments below are the editor's documentation for each call.
const COMMANDS = {
  /**
   * Creates a product, or changes it.
   *
   * @example
   * await shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 8900, currency: 'USD' });
   */
  saveProduct,
  /**
   * Adds a delivery to the stock, once for each `requestId`.
   *
   * @example
   * await shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 10 }] }, { requestId: deliveryNote.id });
   */
  receiveStock,
  /**
   * Creates an order and takes the stock for every line, or refuses and takes none. With `holdMs` the
   * order waits for `confirmOrder`. Whatever is thrown, it is safe to send the same `requestId` again.
   *
   * @example
   * const outcome = await shop.placeOrder(
   *   { customer: { id: user.id }, lines: [{ sku: 'MUG', quantity: 2 }] },
   *   { requestId, scope: user.id },
   * );
   * if (!outcome.ok) console.log(outcome.error.code); // such as 'insufficient_stock'
   */
  placeOrder,
  /**
   * Marks a held order as paid, so that it can ship.
   *
   * @example
   * await shop.confirmOrder({ orderId }, { requestId: payment.id });
   */
  confirmOrder,
  /**
   * Ships `lines`, or all open units. A backorder ships once it is on the shelf.
   *
   * @example
   * await shop.fulfilOrder({ orderId, lines: [{ sku: 'MUG', quantity: 1 }] }, { requestId: parcel.id });
   */
  fulfilOrder,
  /**
   * Cancels `lines`, or all open units, and restocks them. `refundMinor` is the amount to refund.
   *
   * @example
   * await shop.cancelOrder({ orderId, customerId: user.id }, { requestId, scope: user.id });
   */
  cancelOrder,
  /**
   * Records the return of fulfilled units. `refundMinor` is the amount to refund.
   *
   * @example
   * await shop.returnOrder({ orderId, lines: [{ sku: 'MUG', quantity: 1 }], restock: true }, { requestId });
   */
  returnOrder,
  /**
   * Changes `onHand` by `delta`, and records `reason` in the movement.
   *
   * @example
   * await shop.adjustStock({ sku: 'MUG', delta: -1, reason: 'Dropped' }, { requestId });
   */
  adjustStock,
  /**
   * Sets `onShelf` to `counted`, provided that `onShelf` still equals `expected`.
   *
   * @example
   * await shop.countStock({ sku: 'MUG', counted: 7, expected: stock.onShelf }, { requestId });
   */
  countStock,
  /**
   * Moves stock that is on hand between locations.
   *
   * @example
   * await shop.transferStock({ lines: [{ sku: 'MUG', quantity: 4 }], from: 'main', to: 'market' }, { requestId });
   */
  transferStock,
};

type Commands = typeof COMMANDS;
export type CommandName = keyof Commands;
type DecisionOf<Name extends CommandName> = ReturnType<Commands[Name]['decide']>;

export type CommandInput<Name extends CommandName> = NonNullable<Commands[Name]['given']>;
export type CommandValue<Name extends CommandName> = Extract<DecisionOf<Name>, { ok: true }>['value'];
/** The refusals of this command that depend on the stored data. */
export type CommandRefusal<Name extends CommandName> = Extract<DecisionOf<Name>, { ok: false }>['error'];
export type CommandOutcome<Name extends CommandName> = Outcome<
  CommandValue<Name>,
  CommandRefusal<Name> | RequestRefusal
>;

export type ShopCommands = {
  [Name in keyof Commands]: (
    input: CommandInput<Name>,
    options?: RequestOptions,
  ) => Promise<CommandOutcome<Name>>;
};

/** The commands inside a `once.run`. They have no id of their own, and commit when it does. */
export type CommandsWithin = {
  [Name in keyof Commands]: (
    input: CommandInput<Name>,
  ) => Promise<Verdict<CommandValue<Name>, CommandRefusal<Name> | InvalidInput>>;
};

/** Returns an object with a function for each command. @internal */
export function bindCommands<Bound extends Record<CommandName, unknown>>(
  bind: (command: Command, operation: string) => (input: unknown, options?: unknown) => Promise<unknown>,
): Bound {
  const commands = Object.entries<Command>(COMMANDS);
  return Object.fromEntries(
    commands.map(([name, command]) => [name, bind(command, `shop.${name}`)]),
  ) as Bound;
}
