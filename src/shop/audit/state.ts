import { formatStockKey } from '../stock';
import type { StockKey } from '../tables';

export interface AuditProblem {
  code:
    | 'missing_constraint'
    /** A level's `onHand` is not the sum of its movements. */
    | 'on_hand_mismatch'
    /** A level's `toShip` is not the sum of its open order lines. */
    | 'to_ship_mismatch'
    /** A movement's balance does not follow from the one before it. */
    | 'balance_mismatch'
    /** An order's movements are not those that its lines imply. */
    | 'movements_mismatch'
    /** A level does not have its product's stock policy. */
    | 'policy_mismatch'
    | 'number_mismatch'
    | 'total_mismatch'
    | 'status_mismatch'
    /** An order's adjustments or metadata cannot be parsed. */
    | 'unreadable_order'
    /** A level or an order line has counts that its constraint forbids. */
    | 'impossible_counts';
  message: string;
  sku?: string;
  location?: string;
  orderId?: string;
  movementId?: number;
}

/** What the ledger and the order lines imply for one level. */
export interface ExpectedLevel extends StockKey {
  onHand: number;
  toShip: number;
}

const MAX_PROBLEMS = 1000;

/** What the checks of one audit accumulate. */
export class AuditState {
  readonly problems: AuditProblem[] = [];
  /** By `formatStockKey`. */
  readonly expectedLevels = new Map<string, ExpectedLevel>();
  private rowCount = 0;

  constructor(private readonly onProgress?: (progress: { rows: number }) => void) {}

  addProblem(
    code: AuditProblem['code'],
    message: string,
    subject: Omit<AuditProblem, 'code' | 'message'> = {},
  ): void {
    if (this.problems.length < MAX_PROBLEMS) this.problems.push({ code, message, ...subject });
  }

  getExpectedLevel({ sku, location }: StockKey): ExpectedLevel {
    return this.expectedLevels.getOrInsertComputed(formatStockKey({ sku, location }), () => ({
      sku,
      location,
      onHand: 0,
      toShip: 0,
    }));
  }

  reportProgress(pageRowCount: number): void {
    this.rowCount += pageRowCount;
    this.onProgress?.({ rows: this.rowCount });
  }
}
