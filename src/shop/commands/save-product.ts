import { z } from 'zod';
import { text } from '../../core/validation';
import { refuse } from '../../core/results';
import { defineCommand, defineInput, type CommandContext } from '../command';
import { amountMinor, currency, DEFAULT_LOCATION, sku } from '../fields';
import { STOCK_POLICIES, type Product, type StockPolicy } from '../stock';

export interface SaveProductInput {
  /** The product's key, compared exactly. */
  sku: string;
  name: string;
  /** In the currency's minor unit: 8900 is 89.00 USD. */
  priceMinor: number;
  /** A three-letter code, such as USD. */
  currency: string;
  /** Whether it can be ordered. If omitted, it is unchanged, and a new product is active. */
  active?: boolean;
  /** If omitted, it is unchanged, and a new product is `strict`. */
  stockPolicy?: StockPolicy;
}

/** Why a product's policy cannot change from `from` to `to`, or undefined if it can. */
function findPolicyConflict(
  sku: string,
  from: StockPolicy,
  to: StockPolicy,
  context: CommandContext,
): string | undefined {
  const levels = context.listProductStock(sku);
  if (to === 'strict' && levels.some(({ onHand }) => onHand < 0)) {
    return 'more are sold than are on the shelf. Receive or cancel them first';
  }
  if (
    from === 'untracked'
      ? context.hasOpenUntrackedLine(sku)
      : to === 'untracked' && levels.some(({ toShip }) => toShip > 0)
  ) {
    return 'orders have open lines of it. Fulfil or cancel them first';
  }
  if (to === 'untracked' && levels.some(({ onHand }) => onHand > 0)) {
    return 'it has stock. Adjust that to 0 first';
  }
  return undefined;
}

export const saveProduct = defineCommand({
  input: defineInput<SaveProductInput>()(
    z.strictObject({
      sku,
      name: text(255),
      priceMinor: amountMinor.min(0),
      currency,
      active: z.boolean().optional(),
      stockPolicy: z.enum(STOCK_POLICIES).optional(),
    }),
  ),
  // Stored hashes have `active: true` where it was left out.
  getHashedInput: (input) => ({ ...input, active: input.active ?? true }),
  savesProduct: true,
  getStockPolicy: (input) => input.stockPolicy,
  // Locking its level serializes the write with the product's orders.
  listStockKeys: (input) => [{ sku: input.sku, location: DEFAULT_LOCATION }],
  decide(input, context) {
    const { sku } = input;
    const stored = context.findProduct(sku);
    const stockPolicy = input.stockPolicy ?? stored?.stockPolicy ?? 'strict';
    if (stored && stored.stockPolicy !== stockPolicy) {
      const reason = findPolicyConflict(sku, stored.stockPolicy, stockPolicy, context);
      const details = { sku, stockPolicy: stored.stockPolicy };
      if (reason)
        return refuse('stock_policy_conflict', `${sku} cannot become ${stockPolicy}: ${reason}.`, details);
    }
    const product: Product = { ...input, active: input.active ?? stored?.active ?? true, stockPolicy };
    return { ok: true, value: product, product };
  },
});
