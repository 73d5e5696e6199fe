// Compiled by ../once/types.long.test.ts, and never run.
import type { PrismaClient } from '../../generated/test-postgresql/client';
import { createOnce, createStock } from '../../src';

declare const prisma: PrismaClient;
const once = createOnce({ prisma, provider: 'postgresql' });
const extended = createOnce({ prisma: prisma.$extends({ query: {} }), provider: 'postgresql' });

const byId = createStock({ once, model: 'item', key: 'id', column: 'stock' });
const byCode = createStock({ once: extended, model: 'item', key: 'code', column: 'credits' });
const bySerial = createStock({ once, model: 'item', key: 'serial', column: 'few' });

// @ts-expect-error No such model.
createStock({ once, model: 'items', key: 'id', column: 'stock' });
// @ts-expect-error Not unique.
createStock({ once, model: 'item', key: 'tenant', column: 'stock' });
// @ts-expect-error Only a part of the key.
createStock({ once: extended, model: 'stockLevel', key: 'sku', column: 'onHand' });
// @ts-expect-error A Float.
createStock({ once, model: 'item', key: 'id', column: 'weight' });
// @ts-expect-error The key itself.
createStock({ once, model: 'item', key: 'id', column: 'id' });

export async function checkStockTypes(): Promise<number | bigint | undefined> {
  const outcome = await once.run({ operation: 'buy', input: null }, async (context) => {
    // @ts-expect-error The key is a number.
    await byId.within(context).take([{ id: '1', quantity: 1 }]);
    // @ts-expect-error The key is a string.
    await byCode.within(context).take([{ id: 1, quantity: 1 }]);
    await bySerial.within(context).put([{ id: 1n, quantity: 1 }]);
    const credits = await byCode.within(context).put([{ id: 'a', quantity: 1n }]);
    if (credits.ok) credits.value[0]!.left satisfies bigint;
    const taken = await byId.within(context).take([{ id: 1, quantity: 1 }]);
    return taken.ok ? taken.value : context.refuse(taken.error);
  });
  if (outcome.ok) return outcome.value[0]!.left satisfies number;
  if (outcome.error.code === 'insufficient_stock') return outcome.error.shortages[0]!.id satisfies number;
}
