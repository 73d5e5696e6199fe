import { Pool } from 'pg';
import { PRODUCT_COUNT, type Contender } from '../workload';

/** Generates and inserts $1 three-line orders. An id starts with a timestamp, like a UUIDv7. */
const INSERT_ORDERS = `
WITH new_orders AS (
  SELECT (lpad(to_hex((extract(epoch FROM now()) * 1000)::bigint), 12, '0') || '7' || lpad(to_hex(n), 3, '0')
      || left(md5(random()::text), 16))::uuid AS id,
    gen_random_uuid()::text AS request, (random() * ${PRODUCT_COUNT})::int AS first
  FROM generate_series(1, $1::int) n
), requested AS (
  SELECT id, request, 'SKU-' || lpad(((first + line * 1667) % ${PRODUCT_COUNT})::text, 4, '0') AS sku
  FROM new_orders, generate_series(0, 2) line
), taken AS (
  UPDATE "StockLevel" level SET "onHand" = "onHand" - quantity, "toShip" = "toShip" + quantity, version = version + 1
  FROM (SELECT sku, count(*)::int AS quantity FROM requested GROUP BY sku) totals
  WHERE level.sku = totals.sku AND location = 'main' RETURNING level.sku, "onHand" + quantity AS before
), placed AS (
  INSERT INTO "Order" (id, "requestId", status, "customerId", "customerName", "customerEmail", "totalMinor", currency,
    location, "placedAt", scope, version, number, fence)
  SELECT id, request, 'placed', (random() * 100000)::int::text, 'Ana Example', 'ana@example.com', 5997, 'USD', 'main',
    now() AT TIME ZONE 'UTC', '', 1, left(md5(id::text), 14), 1 FROM new_orders
), lines AS (
  INSERT INTO "OrderLine" SELECT id, sku, 'Product ' || sku, 1999, 1, 0, 0, 0, sku, NULL, true, 0 FROM requested
), movements AS (
  INSERT INTO "StockMovement" ("requestId", kind, sku, location, delta, "onHandAfter", "orderId", "createdAt", scope)
  SELECT request, 'order', sku, 'main', -1, before - row_number() OVER (PARTITION BY sku ORDER BY id), id,
    now() AT TIME ZONE 'UTC', ''
  FROM requested JOIN taken USING (sku)
)
INSERT INTO "IdempotencyRecord"
SELECT request, 'shop.placeOrder', '', 'answered', true, to_json(repeat('x', 1000))::text, 'v1:' || repeat('0', 64),
  now() AT TIME ZONE 'UTC' FROM new_orders`;

/** The throughput of one connection without client overhead: 64 orders per statement. */
export function start(url: string): Contender & { stop(): Promise<void> } {
  const pool = new Pool({
    connectionString: url,
    max: 1,
    options: '-c plan_cache_mode=force_generic_plan -c enable_seqscan=off -c jit=off',
  });
  return {
    stop: () => pool.end(),
    ordersPerCall: 64,
    execute: () => pool.query({ name: 'insertOrders', text: INSERT_ORDERS, values: [64] }),
  };
}
