// Compiled by cli.check.ts, and never run.
import { createOnce, createShop, createStock } from '../../src/index.js';
import type * as api from '../../src/prisma/v8/api.js';
import { db } from './typed-client.mjs';

const request = { operation: 'test', input: null };

const once = createOnce({ prisma: db, onBegin: (tx) => tx.orm.public.Account.first() });
const outcome = await once.run(request, ({ tx }) => tx.orm.public.Invoice.all().firstOrThrow());
if (outcome.ok) {
  outcome.value.total.plus(1);
  outcome.value.issuedAt.epochNanoseconds satisfies bigint;
}

// @ts-expect-error The contract has no such model.
await once.run(request, ({ tx }) => tx.orm.public.Missing.first());
// @ts-expect-error A transaction cannot close the client.
await once.run(request, ({ tx }) => tx.close());

const shop = createShop({ prisma: db });
const stock = createStock({ once: shop.once, model: 'item', key: 'code', column: 'stock' });
await shop.once.run(request, async (context) => {
  const taken = await stock.within(context).take([{ id: 'MUG', quantity: 1 }]);
  if (taken.ok) taken.value[0]!.left satisfies number;
  // @ts-expect-error The key is a string.
  await stock.within(context).take([{ id: 1, quantity: 1 }]);
  return context.tx.orm.public.Account.create({ name: 'Ana' });
});

// @ts-expect-error The contract has no such model.
createStock({ once, model: 'missing', key: 'id', column: 'stock' });
// @ts-expect-error The column is not an integer.
createStock({ once, model: 'item', key: 'id', column: 'tenant' });

// Every member that orderonce calls or wraps is in Prisma 8's public types. `queryAll` is there from 8.1 on.
type PublicDriver = ReturnType<NonNullable<typeof db.stack.driver>['create']>;
type PublicConnection = Awaited<ReturnType<PublicDriver['acquireConnection']>>;
type PublicTransaction = Awaited<ReturnType<PublicConnection['beginTransaction']>>;
declare function assertMembers<Public>(): <_Used extends keyof Public | 'queryAll'>() => void;
assertMembers<typeof db>()<keyof api.PostgresClient>();
assertMembers<typeof db.context.contractCodecs>()<keyof api.PostgresClient['context']['contractCodecs']>();
assertMembers<PublicDriver>()<keyof api.SqlDriver>();
assertMembers<PublicConnection>()<keyof api.SqlConnection>();
assertMembers<PublicTransaction>()<keyof api.SqlTransaction>();
