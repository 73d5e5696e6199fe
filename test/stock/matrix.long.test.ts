import { MATRIX_TIMEOUT_MS, useMatrix } from '../faults/matrix';
import { embedded, proxyTest, useDatabase } from '../support/database';
import { addItem, createStockCalls, createLine, readStock } from './items';

const matrix = useMatrix({
  databases: [useDatabase()],
  concurrency: embedded ? 1 : 24,
  shop: { timeoutMs: 15_000 },
});

proxyTest(
  'a basket is taken once, for every fault at every statement',
  async () => {
    const problems = await matrix(async ({ key, shop, prisma }) => {
      const [a, b] = [await addItem(prisma, { stock: 5 }), await addItem(prisma, { stock: 5 })];
      return {
        call: () =>
          createStockCalls(shop.once).take([createLine(a, 2), createLine(b, 2)], { requestId: key }),
        async verify(taken) {
          expect(taken.value.map(({ left }) => left)).toEqual([3, 3]);
          expect(await readStock(prisma, a, b)).toEqual([3, 3]);
        },
      };
    });
    expect(problems).toEqual([]);
  },
  MATRIX_TIMEOUT_MS,
);
