import { getProvider, runSql } from '../test/support/create-database';
import { INITIAL_STOCK, type ContenderOptions } from './workload';

// Each query returns the number of three-line orders that its table accounts for.
const ORDER_QUERIES = [
  'SELECT count(*) FROM "Order"',
  'SELECT count(*) / 3 FROM "OrderLine"',
  `SELECT sum(${INITIAL_STOCK} - "onHand") / 3 FROM "StockLevel"`,
  'SELECT sum("toShip") / 3 FROM "StockLevel"',
];
const LEDGER_QUERY = `SELECT -sum(delta) / 3 FROM "StockMovement" WHERE kind = 'order'`;
const MESSAGE_QUERY = `SELECT count(*) FROM "OutboxMessage" WHERE topic = 'order.placed'`;
const OWN_TABLE_QUERIES = [
  'SELECT count(*) FROM "Purchase"',
  'SELECT count(*) / 3 FROM "PurchaseItem"',
  `SELECT sum(${INITIAL_STOCK} - stock) / 3 FROM "Article"`,
];

function listQueries(contender: string, { withMessage }: ContenderOptions): string[] {
  if (['once-run', 'hand-written-key', 'workflow', 'dbos-workflow'].includes(contender)) return [];
  if (contender.endsWith('own-tables')) return OWN_TABLE_QUERIES;
  if (contender === 'lean-textbook') return ORDER_QUERIES;
  return [
    ...ORDER_QUERIES,
    LEDGER_QUERY,
    ...(withMessage && contender !== 'no-message' ? [MESSAGE_QUERY] : []),
  ];
}

/** Throws unless the tables hold exactly the `orderCount` orders that `contender` acknowledged. */
export async function verifyRows(
  url: string,
  contender: string,
  options: ContenderOptions,
  orderCount: number,
): Promise<void> {
  for (const query of listQueries(contender, options)) {
    const [row] = await runSql(url, getProvider(url) === 'mysql' ? query.replaceAll('"', '`') : query);
    const count = Number(Object.values(row!)[0]);
    if (count !== orderCount)
      throw new Error(`${contender} acknowledged ${orderCount} orders, but ${query} returned ${count}.`);
  }
}
