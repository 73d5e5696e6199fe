import { compareStrings } from '../../store/table';
import type { ShopReader } from '../reads';
import { formatStockKey } from '../stock';
import type { LevelRow } from '../tables';
import type { AuditState, ExpectedLevel } from './state';

const PAGE_SIZE = 1000;

/** Checks each level against its product's policy and against `state.expectedLevels`. */
export async function auditLevels(reader: ShopReader, state: AuditState): Promise<void> {
  for (let afterSku: string | undefined; ;) {
    const { products, levels } = await reader.searchProducts({ afterSku }, PAGE_SIZE);
    if (products.length === 0) break;
    const policies = new Map(products.map(({ sku, stockPolicy }) => [sku, stockPolicy]));
    for (const level of levels.toSorted((a, b) => compareStrings(formatStockKey(a), formatStockKey(b)))) {
      checkPolicy(state, level, policies.get(level.sku)!);
      checkCounts(state, level, state.getExpectedLevel(level));
      state.expectedLevels.delete(formatStockKey(level));
    }
    state.reportProgress(products.length + levels.length);
    afterSku = products.at(-1)!.sku;
  }
  // The remaining entries have movements or order lines, but no level.
  for (const expected of state.expectedLevels.values())
    checkCounts(state, { onHand: 0, toShip: 0 }, expected);
}

function checkPolicy(
  state: AuditState,
  { sku, location, onHand, toShip, stockPolicy }: LevelRow,
  productPolicy: string,
): void {
  if (stockPolicy !== productPolicy) {
    const message = `${sku} at ${location}: stockPolicy (${stockPolicy}) differs from the product's (${productPolicy}).`;
    state.addProblem('policy_mismatch', message, { sku, location });
  }
  const minOnHand = stockPolicy === 'backorder' ? -toShip : 0;
  if (onHand < minOnHand || toShip < 0 || (stockPolicy === 'untracked' && onHand + toShip > 0)) {
    const message = `${sku} at ${location}: onHand (${onHand}) and toShip (${toShip}) are invalid for stockPolicy ${stockPolicy}.`;
    state.addProblem('impossible_counts', message, { sku, location });
  }
}

function checkCounts(
  state: AuditState,
  { onHand, toShip }: Pick<LevelRow, 'onHand' | 'toShip'>,
  expected: ExpectedLevel,
): void {
  const { sku, location } = expected;
  if (onHand !== expected.onHand) {
    const message = `${sku} at ${location} has ${onHand} on hand, but its movements sum to ${expected.onHand}.`;
    state.addProblem('on_hand_mismatch', message, { sku, location });
  }
  if (toShip !== expected.toShip) {
    const message = `${sku} at ${location} has ${toShip} to ship, but its open order lines sum to ${expected.toShip}.`;
    state.addProblem('to_ship_mismatch', message, { sku, location });
  }
}
