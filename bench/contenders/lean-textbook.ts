import { uuidv7 } from 'uuidv7';
import { createClient } from '../client';
import { POOL_SIZE, sortLines, type Contender } from '../workload';
import {
  createLineRow,
  createOrderRow,
  createRecordRow,
  findProducts,
  getTransactionOptions,
  LOCATION,
  readStoredResult,
} from './textbook';

/** The textbook transaction with no ledger, no lookup before it and no write that returns a row. */
export function start(url: string): Contender {
  const prisma = createClient(url, { size: POOL_SIZE, plain: true });
  return {
    execute: (basket, requestId) =>
      prisma
        .$transaction(async (tx) => {
          const products = await findProducts(tx, basket);
          const orderId = uuidv7();
          const lines = sortLines(basket).map((line) => createLineRow(orderId, line, products));
          for (const { sku, quantity } of lines) {
            const { count } = await tx.stockLevel.updateMany({
              where: { sku, location: LOCATION, onHand: { gte: quantity } },
              data: { onHand: { decrement: quantity }, toShip: { increment: quantity } },
            });
            if (count === 0) throw new Error(`Insufficient stock of ${sku}.`);
          }
          const order = createOrderRow(orderId, requestId, basket, lines, products[0]!.currency);
          await tx.order.createMany({ data: order });
          await tx.orderLine.createMany({ data: lines });
          const result = { ...order, lines };
          await tx.idempotencyRecord.createMany({ data: createRecordRow(requestId, basket, result) });
          return result;
        }, getTransactionOptions(url))
        .catch(async (error) => (await readStoredResult(prisma, requestId, basket)) ?? Promise.reject(error)),
  };
}
