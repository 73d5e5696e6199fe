// To add a column:
//   1. Declare it here, as `mutable` if a command changes it in an existing row, and run `npm run schemas`.
//   2. Add prisma/<provider>/migrations/<number>_orderonce_shop_<subject>/migration.sql for each provider. For a
//      `db push` project, `repair` runs a migration only if a table that it creates is missing, so a backfill
//      needs another condition in cli/repair/repair-database.ts.
//   3. Convert it in both directions in order.ts, or in inventory.ts for products, levels and movements.
//   4. If results show it, add it to older stored results in `upgradeOutcome` of stored-results.ts.
//   5. If it holds personal data, set it to null in erasure/erase-customer.ts, and add it to `addRows`,
//      `addOrderCopies` and `eraseOrderCopy` in erasure/personal-data.ts.
import { defineTable, type RowOf, type Table, type TableDefinition } from '../store/table';

const PRODUCT = {
  name: 'Product',
  doc: 'Something that can be ordered.',
  extensible: true,
  columns: {
    sku: { type: 'text', exact: true, doc: "The product's key, compared exactly." },
    name: { type: 'text', mutable: true, doc: 'Copied into each new order line.' },
    priceMinor: { type: 'bigint', mutable: true, doc: 'In minor units: 8900 is 89.00 USD.' },
    currency: {
      type: 'text',
      mutable: true,
      length: 3,
      fixedLength: true,
      doc: 'A three-letter code, such as USD.',
    },
    active: { type: 'boolean', mutable: true, doc: 'Whether it can be ordered.' },
    stockPolicy: {
      type: 'text',
      mutable: true,
      length: 16,
      default: 'strict',
      doc: 'strict, backorder or untracked. Change it only with saveProduct, which changes the levels too.',
    },
  },
  key: ['sku'],
  checks: ['price', 'policy'],
} as const satisfies TableDefinition;

const STOCK_LEVEL = {
  name: 'StockLevel',
  doc: "One product's stock at one location.",
  extensible: true,
  columns: {
    sku: { type: 'text', exact: true, doc: 'The product.' },
    location: { type: 'text', exact: true, doc: 'A warehouse or a store; main unless one was named.' },
    onHand: {
      type: 'int',
      mutable: true,
      doc: "What can still be sold: the sum of this level's movements. Negative for backorders.",
    },
    toShip: { type: 'int', mutable: true, doc: 'Sold, and not yet shipped.' },
    version: { type: 'bigint', mutable: true, doc: 'Incremented by each change.' },
    stockPolicy: {
      type: 'text',
      mutable: true,
      length: 16,
      doc: "strict, backorder or untracked: a copy of the product's, which sets the floor of onHand.",
    },
  },
  key: ['sku', 'location'],
  foreignKeys: [{ field: 'product', columns: ['sku'], table: 'Product', backField: 'levels' }],
  checks: ['counts_v2'],
} as const satisfies TableDefinition;

const ORDER = {
  name: 'Order',
  doc: "One customer's purchase.",
  extensible: true,
  columns: {
    id: { type: 'uuid', doc: 'A UUIDv7, so ids sort by placedAt.' },
    requestId: { type: 'text', exact: true, doc: 'The request that placed it.' },
    status: { type: 'text', mutable: true, length: 16, doc: 'pending, placed, fulfilled or cancelled.' },
    customerId: { type: 'text', exact: true, doc: "The application's id for the customer." },
    customerName: { type: 'text', nullable: true, doc: 'As given with the order. Null once erased.' },
    customerEmail: { type: 'text', nullable: true, doc: 'As given with the order. Null once erased.' },
    totalMinor: { type: 'bigint', doc: 'Lines plus adjustments, as placed.' },
    currency: { type: 'text', length: 3, fixedLength: true, doc: 'A three-letter code, such as USD.' },
    location: { type: 'text', doc: 'Where its stock is taken from.' },
    placedAt: { type: 'timestamp', doc: 'When it was placed.' },
    holdExpiresAt: {
      type: 'timestamp',
      nullable: true,
      mutable: true,
      doc: 'Set while the order is held, and kept if the hold was released.',
    },
    fulfilledAt: {
      type: 'timestamp',
      nullable: true,
      mutable: true,
      doc: 'When its status became fulfilled.',
    },
    cancelledAt: {
      type: 'timestamp',
      nullable: true,
      mutable: true,
      doc: 'When its status became cancelled.',
    },
    adjustments: {
      type: 'json',
      nullable: true,
      doc: 'JSON: [{ label, amountMinor, line? }], after the prefix lines1: if any has a line.',
    },
    metadata: { type: 'json', nullable: true, doc: "JSON: the application's own. Null once erased." },
    scope: { type: 'text', doc: 'The scope of the request that placed it; empty when there was none.' },
    version: { type: 'bigint', mutable: true, doc: 'Incremented by each change.' },
    number: {
      type: 'text',
      length: 14,
      unique: true,
      doc: 'For receipts and phone calls, such as 7K3M-9QXD-2F4B. Derived from the id.',
    },
    fence: {
      type: 'bigint',
      mutable: true,
      doc: 'Always equals version. orderonce 0.1.0 does not write it, and so cannot change an order by its older rules.',
    },
  },
  key: ['id'],
  indexes: [['requestId'], ['customerId', 'id'], ['status', 'id']],
  checks: ['status', 'total', 'hold', 'fence'],
} as const satisfies TableDefinition;

const ORDER_LINE = {
  name: 'OrderLine',
  doc: 'Some units of one product in an order.',
  extensible: true,
  columns: {
    orderId: { type: 'uuid', doc: 'The order.' },
    sku: { type: 'text', exact: true, doc: 'The product.' },
    name: { type: 'text', doc: "The product's name when the order was placed." },
    unitPriceMinor: {
      type: 'bigint',
      doc: "The price given with the order, or else the product's at that time.",
    },
    quantity: { type: 'int', doc: 'How many were ordered.' },
    fulfilled: { type: 'int', mutable: true, doc: 'How many have shipped.' },
    cancelled: { type: 'int', mutable: true, doc: 'How many were cancelled.' },
    returned: { type: 'int', mutable: true, doc: 'How many of the fulfilled came back.' },
    key: {
      type: 'text',
      exact: true,
      doc: 'Distinguishes lines of one product. The SKU, unless one was given.',
    },
    metadata: { type: 'json', nullable: true, doc: "JSON: the application's own. Null once erased." },
    tracked: {
      type: 'boolean',
      doc: 'Whether it took stock. False if the product was untracked at the time.',
    },
    cancelledWhileHeld: { type: 'int', mutable: true, doc: 'How many of the cancelled were never paid for.' },
  },
  key: ['orderId', 'sku', 'key'],
  foreignKeys: [
    { field: 'order', columns: ['orderId'], table: 'Order', backField: 'lines' },
    { field: 'product', columns: ['sku'], table: 'Product', backField: 'lines' },
  ],
  checks: ['amounts', 'open', 'returned', 'held'],
} as const satisfies TableDefinition;

const STOCK_MOVEMENT = {
  name: 'StockMovement',
  doc: 'The ledger: one row for each change of onHand, never updated or deleted.',
  extensible: true,
  columns: {
    id: { type: 'bigint', autoincrement: true, doc: "Increases in the order of one level's movements." },
    requestId: { type: 'text', exact: true, doc: 'The request that made it.' },
    kind: {
      type: 'text',
      length: 16,
      doc: 'receipt, order, cancellation, release, return, adjustment, count or transfer.',
    },
    sku: { type: 'text', exact: true, doc: 'The product.' },
    location: { type: 'text', exact: true, doc: 'Where the stock changed.' },
    delta: { type: 'int', doc: 'The change to onHand.' },
    onHandAfter: { type: 'int', doc: 'What onHand became.' },
    orderId: { type: 'uuid', nullable: true, doc: 'The order that caused it, if one did.' },
    reason: { type: 'text', nullable: true, length: 1000, doc: 'Of an adjustment or a count.' },
    reference: {
      type: 'text',
      nullable: true,
      length: 1000,
      doc: "A receipt's reference, or the other end of a transfer.",
    },
    createdAt: { type: 'timestamp', doc: 'When it was made.' },
    scope: { type: 'text', doc: 'The scope of its request; empty when there was none.' },
  },
  key: ['id'],
  indexes: [['requestId'], ['sku', 'id'], ['orderId']],
  foreignKeys: [
    { field: 'level', columns: ['sku', 'location'], table: 'StockLevel', backField: 'movements' },
    { field: 'order', columns: ['orderId'], table: 'Order', backField: 'movements' },
  ],
  checks: ['kind', 'counts_v2'],
} as const satisfies TableDefinition;

// The order itself names the request that placed it, so placing one writes no row here. Like the
// records that it refers to, it is not passed to the application's query extensions.
const ORDER_ANSWER = {
  name: 'OrderAnswer',
  doc: 'A request that changed an order after it was placed. Erasure uses it to find copies of the order.',
  columns: {
    orderId: { type: 'uuid', doc: 'The order that the command changed.' },
    requestId: { type: 'text', exact: true, doc: "The command's request id." },
    operation: {
      type: 'text',
      exact: true,
      length: 32,
      doc: 'Such as shop.fulfilOrder, or shop.within for a once.run or a workflow.',
    },
    scope: { type: 'text', exact: true, doc: "The command's scope; empty when there was none." },
  },
  key: ['orderId', 'requestId', 'operation', 'scope'],
} as const satisfies TableDefinition;

export type ProductRow = RowOf<typeof PRODUCT>;
export type LevelRow = RowOf<typeof STOCK_LEVEL>;
export type OrderRow = RowOf<typeof ORDER>;
export type LineRow = RowOf<typeof ORDER_LINE>;
export type MovementRow = RowOf<typeof STOCK_MOVEMENT>;
export type OrderAnswerRow = RowOf<typeof ORDER_ANSWER>;

export type StockKey = Pick<LevelRow, 'sku' | 'location'>;

/** Parents come before their children. */
export type ShopTables = {
  products: Table<ProductRow>;
  levels: Table<LevelRow>;
  orders: Table<OrderRow>;
  lines: Table<LineRow>;
  movements: Table<MovementRow>;
  answers: Table<OrderAnswerRow>;
};

export function defineShopTables(prefix = ''): ShopTables {
  return {
    products: defineTable(PRODUCT, prefix),
    levels: defineTable(STOCK_LEVEL, prefix),
    orders: defineTable(ORDER, prefix),
    lines: defineTable(ORDER_LINE, prefix),
    movements: defineTable(STOCK_MOVEMENT, prefix),
    answers: defineTable(ORDER_ANSWER, prefix),
  };
}

/** The key under which a `Shop` carries its tables, for the test kit. */
export const SHOP_TABLES = Symbol.for('orderonce.shopTables');
