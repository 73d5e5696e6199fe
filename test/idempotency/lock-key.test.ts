import { randomUUID } from 'node:crypto';
import { ISOLATION_LEVELS } from '../../src/store/driver';
import { createBarrier, getOutcomeCode, mapRange, getValue } from '../shop/catalogue';
import { serverTest, useDatabase } from '../support/database';

const db = useDatabase();

/** Reads a cart that is one row, and clears it. It locks nothing until that write. */
async function checkOut({ tx, refuse }, cartId: number) {
  const cart = await tx.booking.findUniqueOrThrow({ where: { id: cartId } });
  if (cart.status === '[]') return refuse({ code: 'empty_cart', message: 'The cart is empty.' });
  await tx.cartLine.create({ data: { userId: String(cartId), sku: 'MUG', quantity: 1 } });
  await tx.booking.update({ where: { id: cartId }, data: { status: '[]' } });
}

serverTest.each(ISOLATION_LEVELS)(
  'tabs that read and clear one cart order it once, at %s',
  async (isolationLevel) => {
    // Two clients simulate two processes. In the second round the lock's row already exists.
    const instances = [db.once(), db.once()];
    const lockKey = randomUUID();
    for (let round = 0; round < 2; round++) {
      const { id } = await db.prisma.booking.create({ data: { status: '["MUG"]' } });
      const request = { operation: 'checkout', input: null, lockKey, isolationLevel };
      const outcomes = await mapRange(6, (index) =>
        instances[index % 2]!.run(request, (context) => checkOut(context, id)),
      );
      expect(outcomes.map(getOutcomeCode).sort()).toEqual([...Array(5).fill('empty_cart'), 'ok']);
      expect(await db.prisma.cartLine.count({ where: { userId: String(id) } })).toBe(1);
    }
  },
);

serverTest('a held key delays a workflow step with that key, and no request with another', async () => {
  const retried = createBarrier();
  const once = db.once({ timeoutMs: 15_000, onEvent: ({ type }) => type === 'retry' && retried.open() });
  const [lockKey, held, release, order] = [randomUUID(), createBarrier(), createBarrier(), [] as string[]];
  const holder = db.once().run({ operation: 'hold', input: null, lockKey }, async () => {
    held.open();
    await release.opened;
    order.push('holder');
  });
  await held.opened;
  const workflow = once.workflow(randomUUID(), (_, step) =>
    step.write('write', () => order.push('step'), { lockKey }),
  );
  const waiter = workflow.run(null);
  await retried.opened;
  getValue(
    await once.run({ operation: 'hold', input: null, lockKey: randomUUID() }, () => order.push('other')),
  );
  release.open();
  await Promise.all([holder, waiter]);
  expect(order).toEqual(['other', 'holder', 'step']);
});

test('a lockKey that is undefined is refused, and prune deletes unused locks', async () => {
  const once = db.once();
  expect(getOutcomeCode(await once.run({ operation: 'a', input: null, lockKey: undefined }, () => 1))).toBe(
    'invalid_input',
  );
  getValue(await once.run({ operation: 'a', input: null, lockKey: 'user@example.com' }, () => 1));
  expect(await db.prisma.onceLock.count({ where: { keyHash: { not: { contains: '@' } } } })).toBeGreaterThan(
    0,
  );
  await once.prune({ before: new Date(Date.now() + 1000) });
  expect(await db.prisma.onceLock.count()).toBe(0);
});
