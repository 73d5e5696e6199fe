import type { RecordKey } from '../idempotency/table';
import type { Change } from '../store/filter';
import { compareStrings } from '../store/table';
import {
  formatStockKey,
  toStock,
  type InventoryView,
  type LevelChange,
  type Product,
  type Stock,
  type StockPolicy,
} from './stock';
import type { LevelRow, MovementRow, ProductRow, ShopTables, StockKey } from './tables';

type WriteType = 'insert' | 'update';

/** The products and locked levels of one transaction, in memory, and the movements that its commands add. */
export class Inventory implements InventoryView {
  readonly movements: Omit<MovementRow, 'id'>[] = [];

  private readonly products = new Map<string, Product>();
  private readonly levels = new Map<string, LevelRow>();
  private readonly storedLevels: Map<string, LevelRow>;
  private readonly dirtySkus = new Map<string, WriteType>();
  private readonly dirtyLevels = new Map<LevelRow, WriteType>();

  constructor(products: ProductRow[], levels: LevelRow[]) {
    for (const product of products) this.products.set(product.sku, product as Product);
    this.storedLevels = new Map(levels.map((level) => [formatStockKey(level), level]));
    for (const [key, level] of this.storedLevels) this.levels.set(key, { ...level });
  }

  readonly findProduct = (sku: string): Product | undefined => this.products.get(sku);
  readonly getStock = (key: StockKey): Stock => toStock(this.levels.get(formatStockKey(key)));
  // The level takes precedence: it was read under its lock, and the product possibly before the lock wait.
  readonly getPolicy = (key: StockKey): StockPolicy =>
    (this.levels.get(formatStockKey(key)) ?? this.products.get(key.sku)!).stockPolicy as StockPolicy;
  readonly listProductStock = (sku: string): Stock[] => this.listLevels(sku).map(toStock);

  saveProduct(product: Product): void {
    const { sku, stockPolicy } = product;
    const previous = this.products.get(sku);
    this.dirtySkus.getOrInsert(sku, previous ? 'update' : 'insert');
    this.products.set(sku, product);
    if (!previous || previous.stockPolicy === stockPolicy) return;
    for (const level of this.listLevels(sku)) {
      level.stockPolicy = stockPolicy;
      this.dirtyLevels.getOrInsert(level, 'update');
    }
  }

  changeLevel(
    change: LevelChange,
    orderId: string | null,
    { requestId, scope }: RecordKey,
    createdAt: string,
  ): void {
    const { sku, location, kind, reason = null, reference = null } = change;
    const key = formatStockKey(change);
    const existing = this.levels.get(key);
    const level = existing ?? {
      sku,
      location,
      onHand: 0,
      toShip: 0,
      version: 0,
      stockPolicy: this.getPolicy(change),
    };
    this.dirtyLevels.getOrInsert(level, existing ? 'update' : 'insert');
    this.levels.set(key, level);
    level.onHand += change.onHand;
    level.toShip += change.toShip;
    if (!kind) return;
    const [delta, onHandAfter] = [change.onHand, level.onHand];
    this.movements.push({
      requestId,
      kind,
      sku,
      location,
      delta,
      onHandAfter,
      orderId,
      reason,
      reference,
      createdAt,
      scope,
    });
  }

  /** The changes to products and levels. */
  getChanges(tables: ShopTables): Change[] {
    const products = { insert: [] as Product[], update: [] as Product[] };
    const levels = { insert: [] as LevelRow[], update: [] as LevelRow[] };
    for (const [sku, writeType] of this.dirtySkus) products[writeType].push(this.products.get(sku)!);
    for (const [level, writeType] of this.dirtyLevels)
      levels[writeType].push({ ...level, version: level.version + 1 });
    // An insert takes a lock too, so new rows are also written in key order.
    products.insert.sort((a, b) => compareStrings(a.sku, b.sku));
    levels.insert.sort((a, b) => compareStrings(formatStockKey(a), formatStockKey(b)));
    const before = (row: LevelRow): LevelRow => this.storedLevels.get(formatStockKey(row))!;
    return [
      { table: tables.products, ...products },
      { table: tables.levels, ...levels, before },
    ];
  }

  private listLevels(sku: string): LevelRow[] {
    return [...this.levels.values()].filter((level) => level.sku === sku);
  }
}
