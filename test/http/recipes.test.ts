// Runs the code blocks of docs/guides/http.md verbatim.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { fetchRequestHandler } from '@trpc/server/adapters/fetch';
import { formAction } from '../../src/next';
import { loadBlock } from '../docs/load-block';
import { createBarrier, createStockedProduct, mapRange } from '../shop/catalogue';
import { serverTest, useDatabase } from '../support/database';

const db = useDatabase();
let shop: ReturnType<typeof db.shop>;
let sku: string;

beforeAll(() => void (shop = db.shop()));
beforeEach(async () => {
  sku = await createStockedProduct(shop, 5);
});

const countOrders = () => db.prisma.orderLine.count({ where: { sku } });
const userIdOf = async (authorization) => (authorization ? Number(authorization.split(' ')[1]) : undefined);

const loadRecipe = (name, modules = {}) =>
  loadBlock('docs/guides/http.md', name, { '@/lib/shop': { shop }, '@/lib/token': { userIdOf }, ...modules });

function createPostInit(body, user = 0) {
  const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': sku };
  if (user !== null) headers.Authorization = `Bearer ${user}`;
  return { method: 'POST', headers, body: typeof body === 'string' ? body : JSON.stringify(body) };
}

async function expectOneOrderForEachUser(send) {
  const line = { sku, quantity: 1 };
  const [first, replay] = [await send(createPostInit(line)), await send(createPostInit(line))];
  expect([first.status, replay.status, replay.headers.get('Idempotent-Replayed')]).toEqual([
    201,
    200,
    'true',
  ]);
  expect(replay.headers.get('Content-Type')).toMatch(/^application\/json/);
  expect(await replay.json()).toEqual({
    ...(await first.json()),
    customer: expect.objectContaining({ id: '0' }),
  });
  expect(await countOrders()).toBe(1);

  const signedOutResponse = await send(createPostInit(line, null));
  expect([signedOutResponse.status, signedOutResponse.headers.get('WWW-Authenticate')]).toEqual([
    401,
    'Bearer',
  ]);
  expect((await send(createPostInit({ sku, quantity: 2 }))).status).toBe(422);
  expect((await send(createPostInit(`{"sku":"${sku}","quantity":2,"quantity":1}`))).status).toBe(400);
  expect((await send(createPostInit(line, 1))).status).toBe(201);
  expect(await countOrders()).toBe(2);
}

test('Hono creates one order per user and key', async () => {
  const { app } = loadRecipe('hono.ts');
  await expectOneOrderForEachUser((init) => app.request('/orders', init));
});

test('Express creates one order per user and key', async () => {
  const server = loadRecipe('express.ts').app.listen(0, '127.0.0.1');
  try {
    await once(server, 'listening');
    await expectOneOrderForEachUser((init) =>
      fetch(`http://127.0.0.1:${server.address().port}/orders`, init),
    );
  } finally {
    server.close();
    server.closeAllConnections();
  }
});

test('tRPC creates one order per user and request id', async () => {
  const { router } = loadRecipe('trpc.ts');
  const input = { requestId: randomUUID(), sku, quantity: 1 };
  async function send(userId) {
    const req = new Request('http://localhost/trpc/placeOrder', createPostInit(input));
    return (
      await fetchRequestHandler({ endpoint: '/trpc', req, router, createContext: () => ({ userId }) })
    ).json();
  }
  const first = (await send(0)).result.data;

  expect(first).toMatchObject({ ok: true, replayed: false });
  expect((await send(0)).result.data).toEqual({ ...first, replayed: true });
  expect((await send(undefined)).error.data.code).toBe('UNAUTHORIZED');
  expect((await send(1)).result.data.replayed).toBe(false);
  expect(await countOrders()).toBe(2);
});

describe('a checkout of a server-side cart', () => {
  const createCartFilter = () => ({ where: { userId: sku } });
  const fillCart = (quantity) => db.prisma.cartLine.create({ data: { userId: sku, sku, quantity } });
  const loadCheckoutHandler = (modules = {}) =>
    loadRecipe('app/api/checkout/route.ts', {
      '../../../lib/cart': loadRecipe('lib/cart.ts'),
      '@/lib/session': { getSession: async () => ({ userId: sku }) },
      ...modules,
    }).POST;
  const send = () => loadCheckoutHandler()(new Request('http://localhost', createPostInit({ name: 'Ana' })));

  test('replays the order on a retry, although the cart is then empty', async () => {
    await fillCart(2);
    const [first, replay] = [await send(), await send()];

    expect([first.status, replay.status]).toEqual([201, 200]);
    expect(await replay.json()).toEqual(await first.json());
    expect([await countOrders(), await db.prisma.cartLine.count(createCartFilter())]).toEqual([1, 0]);
  });

  serverTest('creates one order for two keys that have both read the cart', async () => {
    await fillCart(2);
    const { takeCart } = loadRecipe('lib/cart.ts');
    const bothRead = createBarrier();
    let readCount = 0;
    const wrapWithBarrier = ({ cartLine }) => ({
      findMany: (args) => cartLine.findMany(args),
      async deleteMany(args) {
        if (++readCount === 2) bothRead.open();
        await bothRead.opened;
        return cartLine.deleteMany(args);
      },
    });
    const POST = loadCheckoutHandler({
      '../../../lib/cart': { takeCart: (tx, userId) => takeCart({ cartLine: wrapWithBarrier(tx) }, userId) },
    });
    const responses = await mapRange(2, (key) => {
      const request = new Request('http://localhost', createPostInit({ name: 'Ana' }));
      request.headers.set('Idempotency-Key', `tab-${key}`);
      return POST(request);
    });
    expect([responses.filter(({ ok }) => ok).length, await countOrders()]).toEqual([1, 1]);
  });

  test('replays the order on a retry of a form', async () => {
    await fillCart(2);
    const action = loadCheckoutHandler({ 'orderonce/http': { routeHandler: formAction } });
    const data = new FormData();
    data.set('requestId', 'id');
    data.set('name', 'Ana');
    const first = await action(null, data);

    expect(first.status).toBe('done');
    const message = expect.stringContaining('already gone through');
    expect(await action(null, data)).toEqual({ ...first, replayed: true, message });
    expect(await countOrders()).toBe(1);
  });

  test('keeps the cart if the order is refused', async () => {
    await fillCart(6);
    expect((await (await send()).json()).code).toBe('insufficient_stock');
    expect([await countOrders(), await db.prisma.cartLine.count(createCartFilter())]).toEqual([0, 1]);
  });
});
