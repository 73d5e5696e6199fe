import { createStock } from '../../src';
import type { useDatabase } from '../support/database';

let serial = 0;

/** In order, these use raw SQL, the Client API after a raw lock, and only the Client API. */
export const CLIENT_KINDS = ['plain', 'extended', 'portable'] as const;

/** With `extended`, the client has a no-op extension. */
export function createOnceForClient(
  db: ReturnType<typeof useDatabase>,
  clientKind: (typeof CLIENT_KINDS)[number],
  settings = {},
) {
  const client = db.connect();
  const extension = { query: { $allOperations: ({ args, query }) => query(args) } };
  const prisma: any = clientKind === 'extended' ? client.$extends(extension) : client;
  return db.once({ prisma, store: clientKind === 'portable' ? 'portable' : undefined, ...settings });
}

export const addItem = (prisma, data = {}) => prisma.item.create({ data: { serial: ++serial, ...data } });

export const readStock = async (prisma, ...items) =>
  Promise.all(items.map(async ({ id }) => (await prisma.item.findUniqueOrThrow({ where: { id } })).stock));

/** Each call is a request that commits even after a refusal, so that any write by a refused call is visible. */
export function createStockCalls(once, names = {}) {
  const stock: any = createStock({ once, model: 'item', key: 'id', column: 'stock', ...names } as never);
  const createCall =
    (name) =>
    async (lines, request = {}) =>
      (
        await once.run({ operation: name, input: null, ...request }, (context) =>
          stock.within(context)[name](lines),
        )
      ).value;
  return { stock, take: createCall('take'), put: createCall('put') };
}

export const createLine = ({ id }, quantity = 1) => ({ id, quantity });
