import type { Store } from '../store/store';
import { getOpenQuantity, type OrderRows } from './order';
import type { LevelRow, MovementRow, ProductRow, ShopTables, StockKey } from './tables';

export interface OrderFilter {
  id?: string;
  ids?: string[];
  number?: string;
  customerId?: string;
  status?: string;
  requestId?: string;
  fromId?: string;
  beforeId?: string;
}

export interface ProductFilter {
  sku?: string;
  skus?: string[];
  active?: boolean;
  afterSku?: string;
  /** The location whose levels to read. Default: all locations. */
  location?: string;
  /** Excludes `untracked` products, and cannot be combined with `location`. */
  maxTotalOnHand?: number;
}

export interface LevelFilter {
  skus?: string[];
  locations?: string[];
  after?: StockKey;
}

export interface MovementFilter {
  sku?: string;
  location?: string;
  orderIds?: string[];
  requestId?: string;
  scope?: string;
  beforeId?: number;
}

const ORDER_PAGE_SIZE = 500;

/** The shop's reads that take no lock. */
export class ShopReader {
  constructor(
    private readonly store: Store,
    private readonly tables: ShopTables,
  ) {}

  /** Orders, newest first, each with its lines as they were at the same moment. */
  async searchOrders(filter: OrderFilter, take?: number): Promise<OrderRows> {
    const { id, ids, fromId, beforeId, ...equal } = filter;
    const { rows, children } = await this.store.search({
      table: this.tables.orders,
      where: { ...equal, id: id ?? { in: ids, gte: fromId, lt: beforeId } },
      orderBy: ['id', 'desc'],
      take,
      children: { table: this.tables.lines, column: 'orderId' },
    });
    return { orders: rows, lines: children };
  }

  /** The ids of held orders whose hold has expired, oldest first. */
  async listExpiredHoldIds(now: string, take: number): Promise<string[]> {
    const where = { status: 'pending', holdExpiresAt: { lte: now } };
    const { rows } = await this.store.search({
      table: this.tables.orders,
      where,
      orderBy: ['id', 'asc'],
      take,
    });
    return rows.map(({ id }) => id);
  }

  /** Whether any order has an open line of this product. */
  async hasOpenLine(sku: string): Promise<boolean> {
    // In this order, so that a hold that is confirmed meanwhile is not missed.
    for (const status of ['pending', 'placed']) {
      for (let afterId: string | undefined; ;) {
        const { rows, children } = await this.store.search({
          table: this.tables.orders,
          where: { status, id: { gt: afterId } },
          orderBy: ['id', 'asc'],
          take: ORDER_PAGE_SIZE,
          children: { table: this.tables.lines, column: 'orderId', where: { sku } },
        });
        if (children.some((line) => getOpenQuantity(line) > 0)) return true;
        if (rows.length < ORDER_PAGE_SIZE) break;
        afterId = rows.at(-1)!.id;
      }
    }
    return false;
  }

  /** Products by SKU, with their levels. */
  async searchProducts(
    filter: ProductFilter,
    take: number,
  ): Promise<{ products: ProductRow[]; levels: LevelRow[] }> {
    const { sku, skus, active, afterSku, location, maxTotalOnHand } = filter;
    const maxSum = maxTotalOnHand === undefined ? undefined : { column: 'onHand', max: maxTotalOnHand };
    const stockPolicy = maxSum && { in: ['strict', 'backorder'] };
    const { rows, children } = await this.store.search({
      table: this.tables.products,
      where: { active, stockPolicy, sku: sku ?? { in: skus, gt: afterSku } },
      orderBy: ['sku', 'asc'],
      take,
      children: { table: this.tables.levels, column: 'sku', where: { location }, maxSum },
    });
    return { products: rows, levels: children };
  }

  /** Levels by SKU and location. */
  async searchLevels({ skus, locations, after }: LevelFilter, take: number): Promise<LevelRow[]> {
    // A filter has no OR, so the remaining locations of the cursor's SKU are a separate read.
    const filters = [
      ...(after
        ? [
            {
              sku: { in: skus, gte: after.sku, lte: after.sku },
              location: { in: locations, gt: after.location },
            },
          ]
        : []),
      { sku: { in: skus, gt: after?.sku }, location: locations && { in: locations } },
    ];
    const levels: LevelRow[] = [];
    for (const where of filters) {
      const page = {
        orderBy: ['sku', 'asc'] as [string, 'asc'],
        // If a sort column can have only one value, MariaDB sorts the whole table.
        thenBy: new Set(locations).size === 1 ? undefined : 'location',
        take: take - levels.length,
      };
      if (page.take > 0)
        levels.push(...(await this.store.search({ table: this.tables.levels, where, ...page })).rows);
    }
    return levels;
  }

  /** Newest first. */
  async searchMovements(filter: MovementFilter, take?: number): Promise<MovementRow[]> {
    const { orderIds, beforeId, ...equal } = filter;
    const where = { ...equal, orderId: orderIds && { in: orderIds }, id: { lt: beforeId } };
    return (await this.store.search({ table: this.tables.movements, where, orderBy: ['id', 'desc'], take }))
      .rows;
  }
}
