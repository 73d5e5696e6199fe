import { z } from 'zod';
import type { InvalidInput, Refusal, Verdict } from '../core/results';
import { parse, parseOrThrow } from '../core/validation';
import { getRunningRequest, joinRequest, type AnyContext, type RunningRequest } from '../idempotency/context';
import type { Once } from '../once/once';
import { onceRuntime, type Runtime } from '../once/runtime';
import { toFieldValue, type Counter } from '../store/counter';
import type { Driver } from '../store/driver';
import { createManagerGetter, type GetManager } from '../transaction/manager';
import { findCounter } from './find-counter';
import { createLinesSchema } from './lines';
import { decideStockChange } from './rule';
import type { ColumnName, FieldValue, KeyName, ModelName } from './types';

export interface StockOptions<Client, Model, Key, Column> {
  once: Once<Client>;
  /** The model, as in `prisma.product`. */
  model: Model;
  /** The field that a line's `id` refers to: an `Int`, `BigInt` or `String` with `@id` or `@unique`. */
  key: Key;
  /** The `Int` or `BigInt` field that holds what can be sold. */
  column: Column;
}

export interface StockLine<Id, Units = number> {
  id: Id extends bigint ? bigint | number : Id;
  /** An integer, 1 or more. */
  quantity: Units | number;
}

/** One row that was changed. `id` is the stored key, and `quantity` is the sum of its lines. */
export interface StockChange<Id, Units = number> {
  id: Id;
  quantity: Units;
  left: Units;
}

/** These rows do not exist, are hidden from the caller, or have a null in the column. */
type UnknownProduct<Id> = Refusal<'unknown_product'> & { ids: Id[] };

export type TakeRefusal<Id, Units = number> =
  | InvalidInput
  | UnknownProduct<Id>
  | (Refusal<'insufficient_stock'> & { shortages: { id: Id; requested: Units; available: Units }[] });

export type PutRefusal<Id, Units = number> =
  InvalidInput | UnknownProduct<Id> | (Refusal<'limit_exceeded'> & { ids: Id[]; limit: Units });

export interface StockWithin<Id, Units = number> {
  /**
   * Subtracts every line's quantity, or none, and returns the remaining stock. The rows stay locked until the request ends.
   *
   * @example
   * const taken = await stock.within(context).take([{ id: 7, quantity: 2 }]);
   * if (!taken.ok) return context.refuse(taken.error);
   */
  take(
    lines: readonly StockLine<Id, Units>[],
  ): Promise<Verdict<StockChange<Id, Units>[], TakeRefusal<Id, Units>>>;
  /** Adds every line's quantity, or none: for a cancellation, a return or a delivery. */
  put(
    lines: readonly StockLine<Id, Units>[],
  ): Promise<Verdict<StockChange<Id, Units>[], PutRefusal<Id, Units>>>;
}

export interface StockColumn<Id, Units = number> {
  /** `take` and `put`, in the transaction of a `once.run` callback. A refused one writes nothing. */
  within(context: AnyContext): StockWithin<Id, Units>;
}

const stockOptions = z.strictObject({
  once: onceRuntime,
  model: z.string(),
  key: z.string(),
  column: z.string(),
});

/**
 * Stock in a column of the application's own table, which is never oversold. Create one for each column, and reuse it.
 *
 * @example
 * export const stock = createStock({ once, model: 'product', key: 'id', column: 'stock' });
 */
export function createStock<
  Client,
  Model extends ModelName<Client>,
  Key extends KeyName<Client, Model>,
  Column extends Exclude<ColumnName<Client, Model>, Key>,
>(
  options: StockOptions<Client, Model, Key, Column>,
): StockColumn<FieldValue<Client, Model, Key>, FieldValue<Client, Model, Column>> {
  const { once, ...names } = parseOrThrow(stockOptions, options);
  // Created at first use, since a proxy that picks a tenant's client has none while the module loads.
  const bindings = new WeakMap<Driver, StockBinding>();

  async function changeStock(request: RunningRequest, sign: -1n | 1n, lines: unknown): Promise<unknown> {
    const { driver } = request.tx.owner.database;
    const binding = bindings.getOrInsertComputed(driver, () =>
      createBinding(once, findCounter(driver, names)),
    );
    const { counter, linesSchema, getManager } = binding;
    const parsed = parse(linesSchema, { lines });
    if (!parsed.ok) return parsed;
    const deltas = new Map<string, bigint>();
    for (const { id, quantity } of parsed.value.lines)
      deltas.set(id, (deltas.get(id) ?? 0n) + sign * quantity);
    const verdict = await joinRequest(
      request,
      getManager,
    )(({ store }) =>
      store.changeCounters({ counter, deltas, decide: (rows) => decideStockChange(counter, deltas, rows) }),
    );
    if (!verdict.ok) return verdict;
    const value = verdict.value.map(({ id, delta, units }) => ({
      id: toFieldValue(counter.key, id),
      quantity: toFieldValue(counter.column, sign * delta),
      left: toFieldValue(counter.column, units),
    }));
    return { ok: true, value };
  }

  return {
    within(context) {
      const request = getRunningRequest('stock.within', context);
      // The types of ids and units are known only to the compiler.
      return {
        take: (lines) => changeStock(request, -1n, lines) as Promise<never>,
        put: (lines) => changeStock(request, 1n, lines) as Promise<never>,
      };
    },
  };
}

/** What a stock needs for one root client. */
interface StockBinding {
  counter: Counter;
  linesSchema: ReturnType<typeof createLinesSchema>;
  getManager: GetManager;
}

function createBinding({ getClient, settings }: Runtime, counter: Counter): StockBinding {
  return {
    counter,
    linesSchema: createLinesSchema(counter),
    getManager: createManagerGetter(getClient, settings, [counter.table]),
  };
}
