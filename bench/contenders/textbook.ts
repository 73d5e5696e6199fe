import { uuidv7 } from 'uuidv7';
import { deriveOrderNumber } from '../../src/shop/order-number';
import { createClient, type PrismaClient } from '../client';
import {
  hashInput,
  POOL_SIZE,
  sortLines,
  type Basket,
  type Contender,
  type ContenderOptions,
} from '../workload';

type Tx = Pick<
  PrismaClient,
  'product' | 'stockLevel' | 'order' | 'orderLine' | 'stockMovement' | 'outboxMessage'
>;
type Products = Awaited<ReturnType<typeof findProducts>>;
type LineRow = ReturnType<typeof createLineRow>;

export const LOCATION = 'main';
export const LONG_TIMEOUT_OPTIONS = { maxWait: 60_000, timeout: 60_000 };

/** MySQL's default isolation level would read stale rows and deadlock on gap locks. */
export const getTransactionOptions = (url: string) =>
  url.startsWith('mysql')
    ? { ...LONG_TIMEOUT_OPTIONS, isolationLevel: 'ReadCommitted' as const }
    : LONG_TIMEOUT_OPTIONS;

export const findProducts = (tx: Tx, { lines }: Basket) =>
  tx.product.findMany({ where: { sku: { in: lines.map(({ sku }) => sku) }, active: true } });

export function createLineRow(
  orderId: string,
  { sku, quantity }: Basket['lines'][number],
  products: Products,
) {
  const { name, priceMinor } = products.find((product) => product.sku === sku)!;
  return {
    orderId,
    sku,
    name,
    unitPriceMinor: Number(priceMinor),
    quantity,
    fulfilled: 0,
    cancelled: 0,
    returned: 0,
    key: sku,
    tracked: true,
    cancelledWhileHeld: 0,
  };
}

export const createOrderRow = (
  id: string,
  requestId: string,
  { customer }: Basket,
  lines: LineRow[],
  currency: string,
) => ({
  id,
  requestId,
  scope: '',
  status: 'placed',
  customerId: customer.id,
  customerName: customer.name,
  customerEmail: customer.email,
  totalMinor: lines.reduce((sum, line) => sum + line.unitPriceMinor * line.quantity, 0),
  currency,
  location: LOCATION,
  placedAt: new Date(),
  version: 1,
  number: deriveOrderNumber(id),
  fence: 1,
});

const getRecordKey = (requestId: string) => ({ requestId, operation: 'placeOrder', scope: '' });

export const createRecordRow = (requestId: string, basket: Basket, result: object) => ({
  ...getRecordKey(requestId),
  state: 'answered',
  applied: true,
  outcome: JSON.stringify(result),
  requestHash: hashInput(basket),
  createdAt: new Date(),
});

/** The row that the shop writes for `order.placed`. */
function createMessageRow(order: ReturnType<typeof createOrderRow>, lines: LineRow[]) {
  const {
    id: orderId,
    requestId,
    scope,
    number,
    customerId,
    status,
    location,
    currency,
    totalMinor,
    placedAt,
  } = order;
  const payload = JSON.stringify({
    orderId,
    number,
    customerId,
    status,
    location,
    currency,
    totalMinor,
    payableMinor: totalMinor,
    lines: lines.map(({ sku, key, quantity, unitPriceMinor }) => ({ sku, key, quantity, unitPriceMinor })),
  });
  return {
    id: uuidv7(),
    topic: 'order.placed',
    payload,
    state: 'pending',
    attempts: 0,
    requestId,
    scope,
    createdAt: placedAt,
    availableAt: placedAt,
  };
}

export async function readStoredResult(
  prisma: PrismaClient,
  requestId: string,
  basket: Basket,
): Promise<unknown> {
  const record = await prisma.idempotencyRecord.findUnique({
    where: { requestId_operation_scope: getRecordKey(requestId) },
  });
  if (record && record.requestHash !== hashInput(basket))
    throw new Error(`requestId ${requestId} was used with other input.`);
  return record && JSON.parse(record.outcome!);
}

/** An order with the Prisma Client API, in as few statements as it allows, locking in SKU order. */
export async function writeOrder(
  tx: Tx,
  basket: Basket,
  requestId: string,
  { withMessage }: ContenderOptions = {},
): Promise<object> {
  const products = await findProducts(tx, basket);
  const orderId = uuidv7();
  const lines = sortLines(basket).map((line) => createLineRow(orderId, line, products));
  const order = createOrderRow(orderId, requestId, basket, lines, products[0]!.currency);
  const { location, scope, placedAt: createdAt } = order;
  // Before the locks are taken, so that it does not lengthen the wait for a hot row.
  if (withMessage) await tx.outboxMessage.createMany({ data: createMessageRow(order, lines) });
  const movements = [];
  for (const { sku, quantity } of lines) {
    // It throws if stock is insufficient.
    const { onHand } = await tx.stockLevel.update({
      where: { sku_location: { sku, location }, onHand: { gte: quantity } },
      data: { onHand: { decrement: quantity }, toShip: { increment: quantity }, version: { increment: 1 } },
      select: { onHand: true },
    });
    movements.push({
      requestId,
      scope,
      kind: 'order',
      sku,
      location,
      delta: -quantity,
      onHandAfter: onHand,
      orderId,
      createdAt,
    });
  }
  await tx.order.create({ data: order, select: { id: true } });
  await tx.orderLine.createMany({ data: lines });
  await tx.stockMovement.createMany({ data: movements });
  return { ...order, lines };
}

/** Looks the id up, and then runs one interactive transaction for the order and its record. */
export function start(url: string, options?: ContenderOptions): Contender {
  const prisma = createClient(url, { size: POOL_SIZE, plain: true });
  async function placeOrder(basket: Basket, requestId: string): Promise<unknown> {
    const storedResult = await readStoredResult(prisma, requestId, basket);
    if (storedResult) return storedResult;
    try {
      return await prisma.$transaction(async (tx) => {
        const order = await writeOrder(tx, basket, requestId, options);
        await tx.idempotencyRecord.create({
          data: createRecordRow(requestId, basket, order),
          select: { requestId: true },
        });
        return order;
      }, getTransactionOptions(url));
    } catch (error) {
      if (!['P2002', 'P2034'].includes(Object(error).code)) throw error;
      return placeOrder(basket, requestId);
    }
  }
  return { execute: placeOrder };
}
