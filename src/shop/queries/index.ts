import type { Page } from '../../core/pagination';
import type { GetManager } from '../../transaction/manager';
import type { Order } from '../order';
import { ShopReader } from '../reads';
import type { Stock } from '../stock';
import type { ShopTables } from '../tables';
import { listMovements, type Movement, type MovementsQuery } from './movements';
import { getOrder, listOrders, type OrdersQuery } from './orders';
import { getStock, listProducts, type ListedProduct, type ProductsQuery } from './products';
import type { Read } from './read';
import { listStockLevels, type StockLevel, type StockLevelsQuery } from './stock-levels';

export interface Queries {
  /**
   * With `customerId`, another customer's order is null.
   *
   * @example
   * const order = await shop.getOrder(id, { customerId: user.id });
   */
  getOrder(id: string, options?: { customerId?: string }): Promise<Order | null>;
  /**
   * Null for an unknown product; zeros for one that never had stock there.
   *
   * @example
   * const inStock = ((await shop.getStock('MUG'))?.onHand ?? 0) > 0;
   */
  getStock(sku: string, options?: { location?: string }): Promise<Stock | null>;
  /**
   * By SKU, each with its stock at `location` and over all locations.
   *
   * @example
   * const lowStock = await shop.listProducts({ active: true, maxTotalOnHand: 5 });
   */
  listProducts(query?: ProductsQuery): Promise<Page<ListedProduct>>;
  /** By SKU and location. A product has no level at a location where it never had stock. */
  listStockLevels(query?: StockLevelsQuery): Promise<Page<StockLevel>>;
  /**
   * Newest first.
   *
   * @example
   * const { items, nextCursor } = await shop.listOrders({ customerId: user.id, cursor });
   */
  listOrders(query?: OrdersQuery): Promise<Page<Order>>;
  /** Newest first. */
  listMovements(query?: MovementsQuery): Promise<Page<Movement>>;
}

/** @internal */
export function createQueries(getManager: GetManager, tables: ShopTables): Queries {
  const read: Read = (operation, work, options) => {
    const manager = getManager();
    const isolationLevel = options?.useSnapshot ? manager.database.dialect.snapshotIsolation : undefined;
    return manager.read({ operation, isolationLevel }, ({ store }) => work(new ShopReader(store, tables)));
  };
  return {
    getOrder: (id, options = {}) => getOrder(read, id, options),
    getStock: (sku, options = {}) => getStock(read, sku, options),
    listProducts: (query = {}) => listProducts(read, query),
    listStockLevels: (query = {}) => listStockLevels(read, query),
    listOrders: (query = {}) => listOrders(read, query),
    listMovements: (query = {}) => listMovements(read, query),
  };
}
