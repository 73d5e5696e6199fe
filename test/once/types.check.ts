// Compiled, never run: see types.long.test.ts.
import type { Prisma, PrismaClient } from '../../generated/test-postgresql/client';
import { z } from 'zod';
import { GLOBAL_SCOPE } from '../../src';
import { routeHandler, type ScopedRequest } from '../../src/http';
import { createAction, formAction } from '../../src/next';
import {
  createOnce,
  createShop,
  type AsJson,
  type Json,
  type StoredValue,
  type CommandRefusal,
  type Order,
  type TransactionClient,
} from '../../src';

type IsSameType<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function expectType<Expected>(): <Actual>(
  actual: Actual,
  ...mismatch: IsSameType<Actual, Expected> extends true ? [] : [never]
) => void;

declare const plain: PrismaClient;
declare const omitting: PrismaClient<never, { account: { name: true } }>;
const extended = plain.$extends({
  result: { account: { initial: { needs: { name: true }, compute: ({ name }) => name.charAt(0) } } },
});
const provider = 'postgresql';
const request = { operation: 'signUp', input: { name: 'Ana' } };
const shop = createShop({ prisma: plain, provider });
const { once } = shop;

interface NonJsonValue {
  at: Date;
  id: bigint;
  lines: { price: Prisma.Decimal | null; quantity: number }[];
  photo?: Uint8Array;
  file: Buffer;
  notes: Prisma.JsonValue;
}
declare const nonJsonValue: NonJsonValue;

export async function checkTransactionTypes(): Promise<void> {
  await once.run(request, async ({ tx }) => {
    expectType<TransactionClient<PrismaClient>>()(tx);
    expectType<string>()((await tx.account.findFirstOrThrow()).name);
    // @ts-expect-error No such model.
    await tx.missing.count();
    // @ts-expect-error Not inside a transaction.
    await tx.$disconnect();
  });
  await createOnce({ prisma: extended, provider }).run(request, async ({ tx }) => {
    expectType<string>()((await tx.account.findFirstOrThrow()).initial);
  });
  await createShop({ prisma: omitting, provider }).once.run(request, async ({ tx }) => {
    // @ts-expect-error Omitted.
    return (await tx.account.findFirstOrThrow()).name as string;
  });
  // @ts-expect-error Not a client.
  createOnce({ prisma: {}, provider });
}

export async function checkOncePrismaType(): Promise<void> {
  expectType<PrismaClient>()(once.prisma);
  expectType<typeof extended>()(createOnce({ prisma: extended, provider }).prisma);
  expectType<typeof omitting>()(createShop({ prisma: omitting, provider }).once.prisma);
  expectType<PrismaClient>()(createShop({ prisma: once.prisma, provider }).once.prisma);
  const greeting = once.prisma.$extends({ client: { greet: (): string => 'Hello' } });
  expectType<string>()(createOnce({ prisma: greeting, provider }).prisma.greet());
  expectType<[number]>()(await once.prisma.$transaction([once.prisma.account.count()]));
}

export async function checkOutcomeInference(): Promise<void> {
  const outcome = await once.run(request, async (context) => {
    const placed = await shop.within(context).confirmOrder({ orderId: 'id' });
    if (!placed.ok) return context.refuse(placed.error);
    if (placed.value.totalMinor > 1)
      return context.refuse({ code: 'too_expensive', message: 'No.', limit: 1 });
    context.enqueue('email', placed.value);
    return placed.value;
  });
  if (outcome.ok) return expectType<Order>()(outcome.value);
  type CommonCode = 'invalid_input' | 'request_mismatch' | 'request_expired' | 'request_abandoned';
  expectType<CommonCode | 'too_expensive' | 'order_not_found' | 'order_not_pending' | 'hold_expired'>()(
    outcome.error.code,
  );
  if (outcome.error.code === 'too_expensive') expectType<1>()(outcome.error.limit);

  const empty = await once.run(request, async () => {});
  if (empty.ok) expectType<null>()(empty.value);
}

export async function checkStorableValues(): Promise<void> {
  interface Named {
    name: string;
    nick?: string;
    tags: readonly string[];
    pair: [number, string];
  }
  const named: Named = { name: 'Ana', tags: [], pair: [1, 'a'] };
  await once.run({ operation: 'x', input: named }, async () => [named]);
  await once.run(request, ({ tx }) => tx.account.findMany({ include: { notes: true } }));
  await once.run(request, ({ tx }) => tx.order.findFirstOrThrow());
  await createOnce({ prisma: extended, provider }).run(request, ({ tx }) => tx.account.findMany());

  const outcome = await once.run({ operation: 'x', input: nonJsonValue, scope: 42 }, (context) => {
    context.enqueue('email', nonJsonValue);
    return nonJsonValue.id > 1n
      ? context.refuse({ code: 'no', message: 'No.', until: nonJsonValue.at })
      : nonJsonValue;
  });
  if (outcome.ok) expectType<NonJsonValue>()(outcome.value);
  else if (outcome.error.code === 'no') expectType<Date>()(outcome.error.until);

  // @ts-expect-error A Map.
  await once.run(request, async () => new Map<string, string>());
  // @ts-expect-error A Set that may be absent, beside a Date.
  await once.run(request, async (): Promise<{ at: Date; tags?: Set<string> }> => nonJsonValue);
  // @ts-expect-error An undefined item.
  await once.run(request, async () => [1, undefined]);
  // @ts-expect-error Not bytes.
  await once.run({ operation: 'x', input: { deep: [new Float32Array()] } }, () => null);
  await once.run(request, (context) => {
    // @ts-expect-error A function as payload.
    context.enqueue('email', { send: () => 1 });
    // @ts-expect-error A Map in a refusal.
    return context.refuse({ code: 'no', message: 'No.', by: new Map() });
  });
}

export async function checkCommandTypes(refusal: CommandRefusal<'receiveStock'>): Promise<void> {
  expectType<'unknown_product' | 'untracked_product' | 'limit_exceeded'>()(refusal.code);
  const outcome = await shop.placeOrder({ customer: { id: '1' }, lines: [{ sku: 'A', quantity: 1 }] });
  if (outcome.ok) expectType<Order>()(outcome.value);
  else if (outcome.error.code === 'insufficient_stock')
    expectType<number>()(outcome.error.shortages[0]!.available);
  // @ts-expect-error Not a refusal of this command.
  else if (outcome.error.code === 'hold_expired') return;
  // @ts-expect-error A quantity is a number.
  await shop.receiveStock({ lines: [{ sku: 'A', quantity: '1' }] });
  // @ts-expect-error A customer is required.
  await shop.placeOrder({ lines: [] });
}

export async function checkFormStateType(stored: AsJson<StoredValue>): Promise<void> {
  const action = formAction({
    schema: z.object({}),
    scope: () => 42,
    run: (input, scoped) =>
      once.run({ operation: 'x', input, ...scoped }, (context) =>
        nonJsonValue.id > 1n
          ? context.refuse({ code: 'no', message: 'No.', until: nonJsonValue.at })
          : nonJsonValue,
      ),
    lookup: (scoped) => once.get({ operation: 'x', ...scoped }),
  });
  const state = await action(null, new FormData());
  interface SerializedValue {
    at: string;
    id: string;
    lines: { price: string | null; quantity: number }[];
    photo?: string;
    file: string;
    notes: Prisma.JsonValue;
  }
  if (state.status === 'done') expectType<SerializedValue>()(state.value);
  if (state.status === 'refused' && state.error.code === 'no') expectType<string>()(state.error.until);
  stored satisfies Json;
}

export function checkHandlerArguments(): void {
  type User = { id: bigint };
  const schema = z.object({});
  const run = (_input: object, scoped: ScopedRequest) =>
    once.run({ operation: 'x', input: null, ...scoped }, () => nonJsonValue);
  const handlers = [
    routeHandler({ schema, scope: (_http, user: User) => user.id, run }),
    routeHandler({
      schema,
      scope: (_http, user: User) => user.id,
      run: (input, scoped) => run(input, scoped),
    }),
    routeHandler({
      schema,
      scope: async () => 1,
      run: (input, scoped, _http, _user: User) => run(input, scoped),
      location: (value) => `/${value.at.getTime()}`,
    }),
    routeHandler({
      schema,
      scope: (http) => http.headers.get('User'),
      run: (input, scoped, _http, _user: User) => run(input, scoped),
    }),
  ] as const;
  const http = new Request('http://localhost');
  for (const handler of handlers) void handler(http, { id: 1n });
  // @ts-expect-error Only scope names the user.
  void handlers[0](http);
  // @ts-expect-error The same, with an inline run.
  void handlers[1](http);
  // @ts-expect-error Only run names the user.
  void handlers[2](http);
  // @ts-expect-error Not a user.
  void handlers[3](http, { id: 1 });
  void routeHandler({ schema, scope: () => 1, run })(http);
}

export async function checkWorkflowTypes(): Promise<void> {
  const checkout = shop.once.workflow('checkout', async (cart: { name: string }, step) => {
    const account = await step.write('account', async ({ tx, refuse }) =>
      cart.name ? tx.account.create({ data: cart }) : refuse({ code: 'nameless', message: 'No name.' }),
    );
    if (!account.ok) return step.refuse(account.error);
    const paidAt = await step.call('pay', async ({ idempotencyKey }) => new Date(idempotencyKey));
    expectType<null>()(await step.call('nothing', () => {}));
    // @ts-expect-error A Map cannot be stored.
    await step.call('map', () => new Map<string, string>());
    return { id: account.value.id, paidAt };
  });
  const outcome = await checkout.run({ name: 'Ana' }, { requestId: 'r', scope: 1 });
  if (outcome.ok) expectType<{ id: number; paidAt: Date }>()(outcome.value);
  else if (outcome.error.code === 'nameless') expectType<'No name.'>()(outcome.error.message);
  // @ts-expect-error Not its input.
  await checkout.run({ name: 1 });
  // @ts-expect-error A workflow has no storeRefusal.
  await checkout.run({ name: 'Ana' }, { storeRefusal: false });
  routeHandler({ schema: z.object({ name: z.string() }), scope: () => 1, run: checkout.run });
  formAction({ schema: z.object({ name: z.string() }), scope: () => 1, run: checkout.run });
}

export async function checkResultSchemas(): Promise<void> {
  const checkout = shop.once.workflow(
    'checkout',
    async (_: null, step) => {
      // @ts-expect-error Not the schema's type.
      await step.call('pay', () => 1);
      // @ts-expect-error Nor is this, from a callback that takes its context.
      await step.call('pay', async ({ idempotencyKey }) => idempotencyKey.length);
      await step.call('pay', async ({ idempotencyKey }) => idempotencyKey);
      await step.call('other', () => 1);
      return step.call('pay', async (): Promise<string | null> => null);
    },
    { resultSchemas: { pay: z.string().nullable() } },
  );
  await checkout.resolve('id', 'pay', null);
  await checkout.resolve('id', 'other', { at: new Date() });
  // @ts-expect-error Not the schema's type.
  await checkout.resolve('id', 'pay', { id: 'pi_1' });
  // @ts-expect-error A Map cannot be stored.
  await checkout.resolve('id', 'other', new Map<string, string>());
  const outcome = await checkout.run(null);
  if (outcome.ok) expectType<string | null>()(outcome.value);
  else if (outcome.error.code === 'workflow_cancelled') expectType<string>()(outcome.error.message);
}

export async function checkWrapperTypes(anyId: any): Promise<void> {
  const schema = z.object({ count: z.string().transform(Number) });
  const action = createAction({
    schema,
    scope: async () => anyId,
    run: (input, scoped) => once.run({ operation: scoped.scope, input, ...scoped }, () => input.count + 1),
  });
  const state = await action({ count: '1' }, { requestId: 'id' });
  if (state.status === 'done') expectType<number>()(state.value);
  // @ts-expect-error The input has the schema's input type.
  await action({ count: 1 }, { requestId: 'id' });

  formAction({
    schema,
    scope: async () => GLOBAL_SCOPE,
    // @ts-expect-error GLOBAL_SCOPE is not a string.
    run: (input, scoped) => once.run({ operation: scoped.scope, input, ...scoped }, () => 1),
  });
  routeHandler({
    schema,
    scope: () => GLOBAL_SCOPE,
    run: (input, scoped) => once.run({ operation: 'x', input, ...scoped }, () => 1),
  });
  routeHandler({
    schema,
    run: (input, scoped) => once.run({ operation: scoped.scope, input, ...scoped }, () => 1),
    scope: (http) => (http.bodyUsed ? new Response() : 1),
  });
}
