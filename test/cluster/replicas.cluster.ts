import { readReplicas } from '@prisma/extension-read-replicas';
import { createShop } from '../../src';
import { createTestClient } from './cleanup';
import { ORDER_MUG, stockMugs, ORDER_METHODS } from './mugs';
import { startReplicatedPair } from './standby';

test.each(['tuned', 'portable'] as const)(
  'with a lagging replica, the %s store reads ids and stock on the primary',
  async (store) => {
    const pair = await startReplicatedPair('async');
    const primary = createTestClient(pair.url);
    const prisma = primary.$extends(readReplicas({ replicas: [createTestClient(pair.standbyUrl)] }));
    const shop = createShop({ prisma, provider: 'postgresql', store });
    await pair.disconnectStandby();
    await stockMugs(shop, 2);

    for (const method of ORDER_METHODS) {
      const first = await ORDER_MUG[method](shop, { requestId: 'r1' });
      expect(first).toMatchObject({ ok: true, replayed: false });
      expect(await ORDER_MUG[method](shop, { requestId: 'r1' })).toEqual({ ...first, replayed: true });
    }
    expect(await shop.once.get({ operation: 'checkout', requestId: 'r1' })).toMatchObject({ ok: true });
    expect(await shop.getStock('MUG')).toMatchObject({ onHand: 0, toShip: 2 });
    expect((await shop.listOrders()).items).toHaveLength(2);
    const counted = await shop.once.run({ operation: 'count', input: null }, ({ tx }) => tx.order.count());
    expect(counted).toMatchObject({ value: 2 });

    // The application's own reads do go to the replica, which has none of this.
    expect([await prisma.order.count(), await primary.order.count()]).toEqual([0, 2]);
  },
);
