import { uuidv7 } from 'uuidv7';
import type { PrismaClient } from '../../generated/postgresql/client';
import { deriveOrderNumber } from '../../src/shop/order-number';

/** The baseline without orderonce: one transaction, retried on error. */
export async function orderWithPlainRetry(prisma: PrismaClient, sku: string): Promise<void> {
  await placeOrder(prisma, sku).catch(() => placeOrder(prisma, sku));
}

function placeOrder(prisma: PrismaClient, sku: string): Promise<void> {
  return prisma.$transaction(async (tx) => {
    const [orderId, now, location] = [uuidv7(), new Date(), 'main'];
    const requestColumns = { requestId: '(plain retry)', scope: '' };
    const { onHand, product } = await tx.stockLevel.update({
      where: { sku_location: { sku, location } },
      data: { onHand: { decrement: 1 }, toShip: { increment: 1 }, version: { increment: 1 } },
      include: { product: true },
    });
    const { name, priceMinor, currency } = product;
    const line = {
      sku,
      name,
      unitPriceMinor: priceMinor,
      quantity: 1,
      fulfilled: 0,
      cancelled: 0,
      returned: 0,
      key: sku,
      tracked: true,
      cancelledWhileHeld: 0,
    };
    const movement = {
      ...requestColumns,
      kind: 'order',
      sku,
      location,
      delta: -1,
      onHandAfter: onHand,
      createdAt: now,
    };
    await tx.order.create({
      data: {
        ...requestColumns,
        id: orderId,
        status: 'placed',
        customerId: 'ana',
        totalMinor: priceMinor,
        currency,
        location,
        placedAt: now,
        version: 1,
        number: deriveOrderNumber(orderId),
        fence: 1,
        lines: { create: line },
        movements: { create: movement },
      },
    });
  });
}
