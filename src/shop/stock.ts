import { formatList, refuse, type Refusal } from '../core/results';
import { MAX_QUANTITY } from './fields';
import type { Line } from './lines';
import type { StockKey } from './tables';

export const STOCK_POLICIES = ['strict', 'backorder', 'untracked'] as const;

/** `strict`: only what is on hand is sold. `backorder`: `onHand` may go below zero. `untracked`: it has no stock. */
export type StockPolicy = (typeof STOCK_POLICIES)[number];

export interface Product {
  sku: string;
  name: string;
  priceMinor: number;
  currency: string;
  /** An inactive product cannot be ordered. Its stock and its open orders are unaffected. */
  active: boolean;
  stockPolicy: StockPolicy;
}

export interface Stock {
  /** What can still be sold. Below zero, it is how many are on backorder. */
  onHand: number;
  /** Sold, and not yet shipped. */
  toShip: number;
  /** The physical stock: `onHand` + `toShip`. */
  onShelf: number;
}

export type MovementKind =
  'receipt' | 'order' | 'cancellation' | 'release' | 'return' | 'adjustment' | 'count' | 'transfer';

/** A change to one level. One that changes `onHand` has a kind, and becomes a movement in the ledger. */
export interface LevelChange extends StockKey {
  onHand: number;
  toShip: number;
  kind?: MovementKind;
  reason?: string;
  reference?: string;
}

/** The rows of a command's `listStockKeys`, with the changes of earlier requests in its batch. */
export interface InventoryView {
  findProduct(sku: string): Product | undefined;
  getStock(key: StockKey): Stock;
  /** The policy of a known product. */
  getPolicy(key: StockKey): StockPolicy;
}

export const formatStockKey = ({ sku, location }: StockKey): string => `${sku}\n${location}`;

export const toStock = (level?: { onHand: number; toShip: number }): Stock => {
  const { onHand = 0, toShip = 0 } = level ?? {};
  return { onHand, toShip, onShelf: onHand + toShip };
};

export function getStockAfter(inventory: InventoryView, move: LevelChange): Stock {
  const { onHand, toShip } = inventory.getStock(move);
  return toStock({ onHand: onHand + move.onHand, toShip: toShip + move.toShip });
}

export const toStockKeys = (location: string, lines: { sku: string }[]): StockKey[] =>
  lines.map(({ sku }) => ({ sku, location }));

export type UnknownProduct = Refusal<'unknown_product'> & { skus: string[] };
export type UntrackedProduct = Refusal<'untracked_product'> & { skus: string[] };
export type Shortage = { sku: string; requested: number; available: number };
export type InsufficientStock = Refusal<'insufficient_stock'> & { shortages: Shortage[] };
/** `field` is the input that would carry a number past `limit`. */
export type LimitExceeded = Refusal<'limit_exceeded'> & { field: string; limit: number };

export type CheckResult<Refused> = { ok: false; error: Refused } | undefined;

export const formatShortages = (shortages: Shortage[]): string =>
  formatList(
    shortages.map(({ sku, requested, available }) => `${sku} (asked ${requested}, had ${available})`),
  );

export function checkKnown(
  inventory: InventoryView,
  lines: Pick<Line, 'sku'>[],
): CheckResult<UnknownProduct> {
  const skus = lines.filter(({ sku }) => !inventory.findProduct(sku)).map(({ sku }) => sku);
  return skus.length > 0
    ? refuse('unknown_product', `No such product: ${formatList(skus)}.`, { skus })
    : undefined;
}

/** For the commands that only move stock. */
export function checkTracked(
  inventory: InventoryView,
  keys: StockKey[],
): CheckResult<UnknownProduct | UntrackedProduct> {
  const unknown = checkKnown(inventory, keys);
  if (unknown) return unknown;
  const skus = keys.filter((key) => inventory.getPolicy(key) === 'untracked').map(({ sku }) => sku);
  if (skus.length === 0) return undefined;
  return refuse('untracked_product', `No stock is kept of: ${formatList(skus)}.`, { skus });
}

/** Refuses if a line's quantity exceeds what `getAvailable` returns for its stock at `location`. */
export function checkAvailable(
  inventory: InventoryView,
  location: string,
  lines: Line[],
  getAvailable: (stock: Stock, policy: StockPolicy) => number,
): CheckResult<InsufficientStock> {
  const shortages: Shortage[] = [];
  for (const { sku, quantity } of lines) {
    const key = { sku, location };
    const available = getAvailable(inventory.getStock(key), inventory.getPolicy(key));
    if (quantity > available) shortages.push({ sku, requested: quantity, available });
  }
  if (shortages.length === 0) return undefined;
  return refuse('insufficient_stock', `Not enough stock: ${formatShortages(shortages)}.`, { shortages });
}

// The limit applies to `onShelf`, so that a cancellation can never exceed it. Only backorders can make
// `toShip` greater than `onShelf`.
export function checkCapacity(
  inventory: InventoryView,
  levelChanges: LevelChange[],
  field: string,
): CheckResult<LimitExceeded> {
  const isOverLimit = ({ onShelf, toShip }: Stock): boolean => Math.max(onShelf, toShip) > MAX_QUANTITY;
  const skus = levelChanges
    .filter((move) => isOverLimit(getStockAfter(inventory, move)))
    .map(({ sku }) => sku);
  if (skus.length === 0) return undefined;
  const message = `${field}: the stock of ${formatList(skus)} would pass ${MAX_QUANTITY}.`;
  return refuse('limit_exceeded', message, { field, limit: MAX_QUANTITY });
}
