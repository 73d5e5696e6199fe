import type { ShopReader } from '../reads';
import type { MovementRow } from '../tables';
import type { AuditState, ExpectedLevel } from './state';

const PAGE_SIZE = 2000;

type Balance = Pick<MovementRow, 'id' | 'delta' | 'onHandAfter'>;

/** Checks each movement's balance against the previous one, and sums the expected `onHand` of each level. */
export async function auditLedger(reader: ShopReader, state: AuditState): Promise<void> {
  // Movements are read newest first, so each is checked when its predecessor is read.
  const oldestBalances = new Map<ExpectedLevel, Balance>();

  function checkBalance(level: ExpectedLevel, previousOnHand: number): void {
    const balance = oldestBalances.get(level);
    if (!balance || previousOnHand + balance.delta === balance.onHandAfter) return;
    const { sku, location } = level;
    const message = `Movement ${balance.id}, ${sku} at ${location}: the previous balance (${previousOnHand}) + delta (${balance.delta}) differs from onHandAfter (${balance.onHandAfter}).`;
    state.addProblem('balance_mismatch', message, { sku, location, movementId: balance.id });
  }

  for (let beforeId: number | undefined; ;) {
    const movements = await reader.searchMovements({ beforeId }, PAGE_SIZE);
    for (const movement of movements) {
      const { id, delta, onHandAfter } = movement;
      const level = state.getExpectedLevel(movement);
      checkBalance(level, onHandAfter);
      level.onHand += delta;
      oldestBalances.set(level, { id, delta, onHandAfter });
    }
    state.reportProgress(movements.length);
    if (movements.length < PAGE_SIZE) break;
    beforeId = movements.at(-1)!.id;
  }
  for (const level of oldestBalances.keys()) checkBalance(level, 0);
}
