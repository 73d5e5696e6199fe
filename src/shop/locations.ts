// The `location` and `locations` of a new order.
import type { z } from 'zod';
import { listOf, typedKey } from '../core/validation';
import { DEFAULT_LOCATION } from './fields';
import type { Line } from './lines';
import { checkAvailable, type CheckResult, type InsufficientStock, type InventoryView } from './stock';

/** An order locks each of its products at each of its locations. */
const MAX_LOCATIONS = 20;

interface LocationInput {
  location?: string;
  locations?: string[];
}

export const locations = listOf(typedKey, MAX_LOCATIONS).refine(
  (items) => items.length > 0,
  'must have at least one location',
);

export function checkLocations({ value, issues }: z.core.ParsePayload<LocationInput>): void {
  if (issues.length > 0 || value.locations === undefined || value.location === undefined) return;
  issues.push({
    code: 'custom',
    path: ['locations'],
    message: 'must not be given with location',
    input: value,
  });
}

/** Stored hashes include the default `location`. */
export function setDefaultLocation<Input extends LocationInput>(input: Input): Input {
  if (!input.locations) input.location ??= DEFAULT_LOCATION;
  return input;
}

export const listLocations = (input: LocationInput): string[] => input.locations ?? [input.location!];

/** Only a `strict` product can be short. */
export const checkOrderable = (
  inventory: InventoryView,
  location: string,
  lines: Line[],
): CheckResult<InsufficientStock> =>
  checkAvailable(inventory, location, lines, ({ onHand }, policy) =>
    policy === 'strict' ? onHand : Infinity,
  );

/**
 * The first of `candidates` that has all of `lines` on hand, or else the first that can accept them with
 * backorders. If none can, it returns the first, whose shortages the refusal then lists.
 */
export function selectLocation(inventory: InventoryView, candidates: string[], lines: Line[]): string {
  if (candidates.length === 1) return candidates[0]!;
  const hasAllOnHand = (location: string): boolean =>
    lines.every(
      ({ sku, quantity }) =>
        inventory.getPolicy({ sku, location }) === 'untracked' ||
        inventory.getStock({ sku, location }).onHand >= quantity,
    );
  return (
    candidates.find(hasAllOnHand) ??
    candidates.find((location) => !checkOrderable(inventory, location, lines)) ??
    candidates[0]!
  );
}
