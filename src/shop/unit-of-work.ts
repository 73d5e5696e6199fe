import { createTimeOrderedId } from '../core/time';
import type { AnyVerdict } from '../idempotency/record';
import type { LockedRows } from '../idempotency/request-batch';
import type { RecordKey } from '../idempotency/table';
import { createMessageRow, MESSAGES, type MessageRow } from '../outbox/table';
import type { ServerClock } from '../store/clock';
import type { Change } from '../store/filter';
import type { Acceptance, CommandContext, Job } from './command';
import type { PendingEvent, ShopTopic } from './events';
import { Inventory } from './inventory';
import { getOpenQuantity, toLineRow, toOrderRow, type Order, type OrderLine } from './order';
import type { LevelChange } from './stock';
import type { LevelRow, LineRow, OrderAnswerRow, OrderRow, ProductRow, ShopTables } from './tables';

/** What one `createShop` call determines about its writes. */
export interface ShopConfig {
  tables: ShopTables;
  /** The topics of its `events` option. */
  topics: ReadonlySet<ShopTopic>;
}

/** The rows that a transaction has locked. */
export interface ShopRows {
  orders: { order: Order; row: OrderRow }[];
  products: ProductRow[];
  levels: LevelRow[];
  /** Of the products whose policy is to change from `untracked`, those with open lines. */
  openUntrackedSkus: string[];
}

interface OrderEntry {
  order: Order;
  /** As it was read. Absent for a new order. */
  stored?: Order;
  scope: string;
  version: number;
}

/** The locked rows of one transaction, with the changes of the requests that were accepted so far. */
export class UnitOfWork implements LockedRows<Job & { id: RecordKey }> {
  private readonly inventory: Inventory;
  private readonly orders = new Map<string, OrderEntry>();
  private readonly answers: OrderAnswerRow[] = [];
  private readonly messages: MessageRow[] = [];
  private readonly openUntrackedSkus: Set<string>;

  constructor(
    private readonly config: ShopConfig,
    { orders, products, levels, openUntrackedSkus }: ShopRows,
    private readonly serverClock: ServerClock,
  ) {
    this.inventory = new Inventory(products, levels);
    this.openUntrackedSkus = new Set(openUntrackedSkus);
    for (const { order, row } of orders) {
      this.orders.set(order.id, { order, stored: order, scope: row.scope, version: row.version });
    }
  }

  private readonly findOrder = (id: string): Order | undefined => this.orders.get(id)?.order;
  private readonly hasOpenUntrackedLine = (sku: string): boolean => this.openUntrackedSkus.has(sku);

  decide({ command, input, id }: Job & { id: RecordKey }, now: string): AnyVerdict {
    const { findProduct, getStock, getPolicy, listProductStock } = this.inventory;
    const context: CommandContext = {
      findProduct,
      getStock,
      getPolicy,
      listProductStock,
      findOrder: this.findOrder,
      hasOpenUntrackedLine: this.hasOpenUntrackedLine,
      now,
      requestId: id.requestId,
      createOrderId: () => createTimeOrderedId(now),
    };
    const decision = command.decide(input, context);
    if (!decision.ok) return decision;
    this.applyAcceptance(decision, id, now);
    const orderId = command.getOrderId?.(input);
    if (!orderId) return { ok: true, value: decision.value };
    // For a once.run, Dispatcher.sendWithin writes this row.
    if (id.operation.startsWith('shop.')) this.answers.push({ orderId, ...id });
    // Two results about one order would otherwise share its unchanged objects.
    return { ok: true, value: JSON.parse(JSON.stringify(decision.value)) };
  }

  /** Parents come before their children. */
  getChanges(): Change[] {
    const { tables } = this.config;
    return [
      ...this.inventory.getChanges(tables),
      ...this.getOrderChanges(),
      { table: tables.movements, insert: this.inventory.movements },
      { table: tables.answers, insert: this.answers },
      { table: MESSAGES, insert: this.messages },
    ];
  }

  private getOrderChanges(): Change[] {
    const orders = { insert: [] as OrderRow[], update: [] as OrderRow[] };
    const lines = { insert: [] as LineRow[], update: [] as LineRow[] };
    const storedLines = new Map<LineRow, OrderLine>();
    for (const { order, stored, scope, version } of this.orders.values()) {
      if (order === stored) continue;
      const writeType = stored ? 'update' : 'insert';
      orders[writeType].push(toOrderRow(order, scope, version + 1));
      order.lines.forEach((line, index) => {
        if (line === stored?.lines[index]) return;
        const row = toLineRow(order.id, line);
        lines[writeType].push(row);
        if (stored) storedLines.set(row, stored.lines[index]!);
      });
    }
    const { tables } = this.config;
    const before = (row: LineRow): LineRow => toLineRow(row.orderId, storedLines.get(row)!);
    return [
      { table: tables.orders, ...orders },
      { table: tables.lines, ...lines, before },
    ];
  }

  private applyAcceptance(
    { product, order, levelChanges = [], event }: Acceptance<unknown>,
    id: RecordKey,
    now: string,
  ): void {
    if (product) this.inventory.saveProduct(product);
    if (order) {
      this.orders.set(order.id, { scope: id.scope, version: 0, ...this.orders.get(order.id), order });
      for (const line of order.lines)
        if (!line.tracked && getOpenQuantity(line) > 0) this.openUntrackedSkus.add(line.sku);
    }
    const orderId = order?.id ?? null;
    for (const change of levelChanges) this.inventory.changeLevel(change, orderId, id, now);
    if (event) this.enqueueEvent(event, id);
    if (levelChanges.length > 0) this.enqueueEvent(this.createStockEvent(levelChanges, orderId), id);
  }

  private createStockEvent(changes: LevelChange[], orderId: string | null): PendingEvent {
    const createPayload = () => ({
      orderId,
      levels: changes.map(({ sku, location, onHand: delta }) => ({
        sku,
        location,
        delta,
        ...this.inventory.getStock({ sku, location }),
      })),
    });
    return { topic: 'stock.changed', createPayload };
  }

  private enqueueEvent({ topic, createPayload }: PendingEvent, id: RecordKey): void {
    if (this.config.topics.has(topic))
      this.messages.push(
        createMessageRow(id, topic, JSON.stringify(createPayload()), 0, this.serverClock.getTime()),
      );
  }
}
