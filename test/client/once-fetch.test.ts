import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { createOnceFetch } from '../../src/client';
import { routeHandler } from '../../src/http';
import { createStockedProduct } from '../shop/catalogue';
import { useDatabase } from '../support/database';

const db = useDatabase();
let shop: ReturnType<typeof db.shop>;
let sku: string;
let url: string;
let receivedKeys: string[];
/** Replaces the next response, after the handler has run. */
let nextFault: ((response: ServerResponse) => void) | undefined;

const handler = routeHandler({
  schema: z.object({ quantity: z.number() }),
  scope: () => sku,
  run: ({ quantity }, request) =>
    shop.placeOrder({ customer: { id: sku }, lines: [{ sku, quantity }] }, request),
});

const server = createServer(async (request, response) => {
  const headers = request.headers as Record<string, string>;
  receivedKeys.push(headers['idempotency-key']);
  const result = await handler(new Request(url, { method: 'POST', headers, body: await buffer(request) }));
  const fault = nextFault;
  nextFault = undefined;
  if (fault) fault(response);
  else response.writeHead(result.status, Object.fromEntries(result.headers)).end(await result.text());
});

beforeAll(async () => {
  shop = db.shop();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/orders`;
});
afterAll(() => server.close().closeAllConnections());
beforeEach(async () => {
  sku = await createStockedProduct(shop, 5);
  receivedKeys = [];
});

const countOrders = () => db.prisma.orderLine.count({ where: { sku } });
const countKeys = () => new Set(receivedKeys).size;

/** Outside a browser, each instance simulates a new page load. */
function createPageClient() {
  const request = createOnceFetch({ name: sku });
  const sendOrder = (quantity: unknown = 1, init = {}) =>
    request.send(url, { body: JSON.stringify({ quantity }), ...init });
  return { request, sendOrder };
}

test('a second send after a success is a replay, until a reset or a new instance', async () => {
  const { request, sendOrder } = createPageClient();
  const first = await sendOrder();
  expect(first).toMatchObject({ status: 'done', replayed: false, value: await first.response.json() });
  expect(await sendOrder()).toMatchObject({ status: 'done', replayed: true });
  expect(await sendOrder(2)).toMatchObject({ status: 'already_done' });
  expect(await countOrders()).toBe(1);
  request.reset();
  await sendOrder();
  await createPageClient().sendOrder();
  expect(await countOrders()).toBe(3);
});

test('concurrent sends make one request, and each can read its response', async () => {
  const { sendOrder } = createPageClient();
  const [first, second, other] = await Promise.all([sendOrder(), sendOrder(), sendOrder(2)]);
  expect(await second.response.json()).toEqual(await first.response.json());
  expect([other.status, receivedKeys.length]).toEqual(['pending', 1]);
});

const respondWith =
  (status, body = '') =>
  (response) =>
    response.writeHead(status).end(body);

test.each([
  ['a closed connection', (response) => response.destroy(), 'unknown'],
  ['a truncated body', (response) => response.writeHead(201).write('{', () => response.destroy()), 'unknown'],
  ['a 504', respondWith(504), 'unknown'],
  ["the draft's 409", respondWith(409, '{"title":"A request is outstanding"}'), 'unknown'],
  ['a 429', respondWith(429, '{"error":{"code":"rate_limited"}}'), 'unknown'],
  ['a sign-in page', respondWith(200, '<html>'), 'unknown'],
  ['a 401', respondWith(401), 'signed_out'],
  ["a gateway's 403", respondWith(403, '{"error":{"code":"blocked"}}'), 'invalid'],
])('after %s the request id is preserved, also across a reload', async (_name, fault, status) => {
  nextFault = fault;
  expect(await createPageClient().sendOrder()).toMatchObject({ status });
  expect(nextFault).toBeUndefined();
  expect(await createPageClient().sendOrder()).toMatchObject({ status: 'done', replayed: true });
  expect([countKeys(), await countOrders()]).toEqual([1, 1]);
});

test('a timeout and an abort have the status unknown, which survives a reload', async () => {
  nextFault = () => {};
  const request = createOnceFetch({ name: sku, timeoutMs: 200 });
  expect(await request.send(url, { body: '{"quantity":1}' })).toMatchObject({ status: 'unknown' });
  const page = createPageClient();
  expect(page.request.state).toMatchObject({ status: 'unknown', requestId: request.state.requestId });
  expect(await page.sendOrder(1, { signal: AbortSignal.abort() })).toMatchObject({ status: 'unknown' });
  while (nextFault) await countOrders();
  expect(await page.sendOrder()).toMatchObject({ status: 'done', replayed: true });
});

test('invalid input preserves the request id, and a refusal replaces it', async () => {
  const { sendOrder } = createPageClient();
  expect(await sendOrder('two')).toMatchObject({
    status: 'invalid',
    errors: { quantity: expect.any(String) },
  });
  expect(await sendOrder(6)).toMatchObject({ status: 'refused', error: { code: 'insufficient_stock' } });
  expect(countKeys()).toBe(1);
  expect(await sendOrder(1)).toMatchObject({ status: 'done' });
  expect([countKeys(), await countOrders()]).toEqual([2, 1]);
});

test('different input after a lost refusal requires a confirmation', async () => {
  const { sendOrder } = createPageClient();
  nextFault = (response) => response.destroy();
  await sendOrder(6);
  expect([(await sendOrder(1)).status, await countOrders()]).toEqual(['confirm', 0]);
  expect([(await sendOrder(1)).status, await countOrders()]).toEqual(['done', 1]);
});

test('invalid arguments throw before anything is sent', async () => {
  expect(() => createOnceFetch({ name: '' })).toThrow('name must be a non-empty string');
  expect(() => createOnceFetch({ name: sku, timeoutMs: 0 })).toThrow('Received 0');
  const { request, sendOrder } = createPageClient();
  await expect(sendOrder(1, { headers: { 'idempotency-key': 'mine' } })).rejects.toThrow('Remove it');
  await expect(sendOrder(1, { method: 'GET' })).rejects.toThrow('cannot have body');
  expect([request.state.status, receivedKeys]).toEqual(['idle', []]);
});
