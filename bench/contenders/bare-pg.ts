import { Pool } from 'pg';
import { uuidv7 } from 'uuidv7';
import { deriveOrderNumber } from '../../src/shop/order-number';
import { hashInput, POOL_SIZE, sortLines, type Contender, type ContenderOptions } from '../workload';

/** The row that the shop writes for `order.placed`. */
const INSERT_MESSAGE = `, message AS (
  INSERT INTO "OutboxMessage" (id, topic, payload, state, attempts, "requestId", scope, "createdAt", "availableAt")
  SELECT $10, 'order.placed', json_build_object('orderId', id, 'number', number, 'customerId', "customerId",
      'status', status, 'location', location, 'currency', currency, 'totalMinor', "totalMinor", 'payableMinor', "totalMinor",
      'lines', (SELECT json_agg(json_build_object('sku', sku, 'key', sku, 'quantity', quantity, 'unitPriceMinor', "unitPriceMinor")) FROM taken))::text,
    'pending', 0, $1, '', now(), now()
  FROM placed
)`;

const formatStatement = (withMessage?: boolean): string => `
WITH stored AS (
  SELECT outcome, "requestHash" FROM "IdempotencyRecord" WHERE "requestId" = $1 AND operation = 'placeOrder' AND scope = ''
), taken AS (
  -- Locks rows in array order, by index scan. Insufficient stock violates the CHECK and aborts the statement.
  UPDATE "StockLevel" level SET "onHand" = "onHand" - quantity, "toShip" = "toShip" + quantity, version = version + 1
  FROM unnest($7::text[], $8::int[]) AS requested(sku, quantity),
    LATERAL (SELECT name, "priceMinor", currency FROM "Product" WHERE sku = requested.sku AND active LIMIT 1) product
  WHERE level.sku = requested.sku AND level.location = 'main' AND NOT EXISTS (SELECT FROM stored)
  RETURNING level.sku, name, "priceMinor" AS "unitPriceMinor", quantity, currency, "onHand"
), placed AS (
  INSERT INTO "Order" (id, "requestId", status, "customerId", "customerName", "customerEmail", "totalMinor", currency,
    location, "placedAt", scope, version, number, fence)
  SELECT $3, $1, 'placed', $4, $5, $6, sum("unitPriceMinor" * quantity), min(currency), 'main', now(), '', 1, $9, 1
  FROM taken HAVING count(*) > 0 RETURNING *
), lines AS (
  INSERT INTO "OrderLine" SELECT $3, sku, name, "unitPriceMinor", quantity, 0, 0, 0, sku, NULL, true, 0 FROM taken
), movements AS (
  INSERT INTO "StockMovement" ("requestId", kind, sku, location, delta, "onHandAfter", "orderId", "createdAt", scope)
  SELECT $1, 'order', sku, 'main', -quantity, "onHand", $3, now(), '' FROM taken
), recorded AS (
  INSERT INTO "IdempotencyRecord"
  SELECT $1, 'placeOrder', '', 'answered', true,
    json_build_object('order', placed, 'lines', (SELECT json_agg(taken) FROM taken))::text, $2, now()
  FROM placed RETURNING outcome, "requestHash"
)${withMessage ? INSERT_MESSAGE : ''}
SELECT * FROM stored UNION ALL SELECT * FROM recorded`;

/** One prepared statement and one round trip for each order, with no Prisma and no validation. */
export function start(url: string, { withMessage }: ContenderOptions = {}): Contender {
  // Forces a generic plan with index scans. By default the planner may hash-join all 5,000 stock levels.
  const options =
    '-c plan_cache_mode=force_generic_plan -c enable_hashjoin=off -c enable_mergejoin=off -c enable_seqscan=off';
  const pool = new Pool({ connectionString: url, max: POOL_SIZE, options });
  const text = formatStatement(withMessage);
  return {
    async execute(basket, requestId) {
      const [lines, hash, { id, name, email }] = [sortLines(basket), hashInput(basket), basket.customer];
      const orderId = uuidv7();
      const values = [
        requestId,
        hash,
        orderId,
        id,
        name,
        email,
        lines.map((line) => line.sku),
        lines.map((line) => line.quantity),
        deriveOrderNumber(orderId),
      ];
      if (withMessage) values.push(uuidv7());
      const { rows } = await pool.query({ name: 'placeOrder', text, values });
      if (rows[0].requestHash !== hash) throw new Error(`requestId ${requestId} was used with other input.`);
      return JSON.parse(rows[0].outcome);
    },
  };
}
