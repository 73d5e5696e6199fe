import { randomUUID } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import { gzipSync } from 'node:zlib';
import { z } from 'zod';
import { routeHandler } from '../../src/http';
import { createStockedProduct } from '../shop/catalogue';
import { proxyTest, useDatabase } from '../support/database';

const db = useDatabase();
let shop: ReturnType<typeof db.shop>;
let sku: string;

beforeAll(() => void (shop = db.shop()));
beforeEach(async () => {
  sku = await createStockedProduct(shop, 5);
});

const countOrders = () => db.prisma.orderLine.count({ where: { sku } });

function createHandler(options = {}, targetShop = shop) {
  return routeHandler({
    schema: z.object({ quantity: z.number(), name: z.string().optional() }),
    // Each test has its own scopes, so that tests can reuse keys.
    scope: (http) => (http.headers.has('User') ? `${http.headers.get('User')} ${sku}` : null),
    run: ({ quantity, name }, request) =>
      targetShop.placeOrder({ customer: { id: request.scope, name }, lines: [{ sku, quantity }] }, request),
    location: (order) => `/orders/${order.id}`,
    ...options,
  });
}

function createPost(body: unknown = { quantity: 1 }, overrides: Record<string, string | null> = {}): Request {
  const mergedHeaders = {
    'Content-Type': 'application/json',
    'Idempotency-Key': 'key',
    User: 'ana',
    ...overrides,
  };
  const headers = Object.entries(mergedHeaders).filter(
    (entry): entry is [string, string] => entry[1] !== null,
  );
  const isRawBody = typeof body === 'string' || Buffer.isBuffer(body) || body instanceof ReadableStream;
  const init = { method: 'POST', headers, body: isRawBody ? body : JSON.stringify(body), duplex: 'half' };
  return new Request('http://localhost/orders', init as RequestInit);
}

const createPostWithKey = (key: string | null) => createPost(undefined, { 'Idempotency-Key': key });

async function expectProblem(pending: Response | Promise<Response>, status: number, code: string) {
  const response = await pending;
  const problem = await response.json();
  expect([response.status, problem.status, problem.code]).toEqual([status, status, code]);
  expect(response.headers.get('Content-Type')).toBe('application/problem+json');
  return problem;
}

test('the first request gets 201 with Location, and its replay 200 with the same body', async () => {
  const first = await createHandler()(createPost());
  const replay = await createHandler()(createPost());
  const order = await first.json();
  expect([first.status, first.headers.get('Idempotent-Replayed')]).toEqual([201, null]);
  expect([replay.status, replay.headers.get('Idempotent-Replayed')]).toEqual([200, 'true']);
  expect(first.headers.get('Location')).toBe(`/orders/${order.id}`);
  expect(await replay.json()).toEqual(order);
  expect(await countOrders()).toBe(1);
});

test('ten concurrent duplicates create one order', async () => {
  const responses = await Promise.all(Array.from({ length: 10 }, () => createHandler()(createPost())));
  expect(responses.map(({ status }) => status).sort()).toEqual([...Array(9).fill(200), 201]);
  expect(await countOrders()).toBe(1);
});

test.each([
  ['abc', '"abc"'],
  ['a"b\\c', '"a\\"b\\\\c"'],
  ['8E03978E-40D5-43E8-BC93-6894A57F9324', '"8e03978e-40d5-43e8-bc93-6894a57f9324"'],
])('the keys %s and %s are equivalent', async (bare, quoted) => {
  expect((await createHandler()(createPostWithKey(bare))).status).toBe(201);
  expect((await createHandler()(createPostWithKey(quoted))).status).toBe(200);
  expect(await countOrders()).toBe(1);
});

test.each([null, '"a,b"', '"\\"a"'])('the key returned for %s replays the request', async (key) => {
  const first = await createHandler()(createPostWithKey(key));
  expect((await createHandler()(createPostWithKey(first.headers.get('Idempotency-Key')))).status).toBe(200);
  expect(await countOrders()).toBe(1);
});

test('each request without a key is new, unless requireKey rejects it', async () => {
  await expectProblem(createHandler({ requireKey: true })(createPostWithKey(null)), 400, 'missing_key');
  await createHandler()(createPostWithKey(null));
  await createHandler()(createPostWithKey(null));
  expect(await countOrders()).toBe(2);
});

test.each(['', '""', '"open', '" a"', '"a\\n"', 'a, a', '"a", "a"', 'é', 'a\tb', 'k'.repeat(256)])(
  'the malformed key %j is rejected, and is never replaced',
  async (key) => {
    await expectProblem(createHandler()(createPostWithKey(key)), 400, 'invalid_key');
    expect(await countOrders()).toBe(0);
  },
);

test('a key reused with a different body gets 422, which reveals only that the first request was applied', async () => {
  await createHandler()(createPost());
  const { error } = await expectProblem(
    createHandler()(createPost({ quantity: 2 })),
    422,
    'request_mismatch',
  );
  expect(error).toEqual({ code: 'request_mismatch', message: expect.any(String), applied: true });
  expect(await countOrders()).toBe(1);
});

test("one caller's key never replays for another caller, or after sign-out", async () => {
  await createHandler()(createPost());
  await expectProblem(createHandler()(createPost(undefined, { User: null })), 401, 'signed_out');
  expect((await createHandler()(createPost(undefined, { User: 'ben' }))).status).toBe(201);
  const forbidden = new Response(null, { status: 403 });
  expect(await createHandler({ scope: () => forbidden })(createPost())).toBe(forbidden);
  expect(await countOrders()).toBe(2);
});

test('a refusal is a 422 with its details, and is replayed after a restock', async () => {
  const first = await expectProblem(createHandler()(createPost({ quantity: 6 })), 422, 'insufficient_stock');
  expect(first).toMatchObject({
    title: STATUS_CODES[422],
    requestId: 'key',
    error: { shortages: [{ available: 5 }] },
  });
  await shop.receiveStock({ lines: [{ sku, quantity: 5 }] });
  const replay = await createHandler()(createPost({ quantity: 6 }));
  expect(replay.headers.get('Idempotent-Replayed')).toBe('true');
  expect(await replay.json()).toEqual(first);
  expect(await countOrders()).toBe(0);
});

test('a client that follows the draft, and resends on 409 and 5xx, sends a refused request once', async () => {
  let requestCount = 0;
  let status;
  do status = (await createHandler()(createPost({ quantity: 6 }))).status;
  while (++requestCount < 5 && (status === 409 || status >= 500));
  expect([requestCount, status]).toEqual([1, 422]);
});

test.each(['application/json\u00A0', 'application/json\u00A0; charset=utf-8', 'application/json\v'])(
  'the malformed Content-Type %j gets 415',
  async (type) => {
    await expectProblem(
      createHandler()(createPost(undefined, { 'Content-Type': type })),
      415,
      'unsupported_media_type',
    );
    expect(await countOrders()).toBe(0);
  },
);

test('an abandoned key gets 410', async () => {
  await shop.once.abandon({ operation: 'shop.placeOrder', requestId: 'key', scope: `ana ${sku}` });
  await expectProblem(createHandler()(createPost()), 410, 'request_abandoned');
  expect(await countOrders()).toBe(0);
});

test.each([
  ['broken JSON', '{"quantity":', 'invalid_json'],
  ['Latin-1', Buffer.from('{"quantity":1,"name":"é"}', 'latin1'), 'invalid_json'],
  ['null', 'null', 'invalid_input'],
  ['a quantity that the schema refuses', { quantity: '1' }, 'invalid_input'],
  ['a quantity that the command refuses', { quantity: 1.5 }, 'invalid_input'],
  ['a NUL', { quantity: 1, name: 'a\0b' }, 'invalid_input'],
])('%s gets 400, and does not consume the key', async (_name, body, code) => {
  await expectProblem(createHandler()(createPost(body)), 400, code);
  expect((await createHandler()(createPost())).status).toBe(201);
  expect(await countOrders()).toBe(1);
});

test('a body with a byte order mark and CRLF is the same request', async () => {
  await createHandler()(createPost({ quantity: 1, name: 'Ana' }));
  const bodyWithBom = Buffer.from('\uFEFF{\r\n "name": "Ana",\r\n "quantity": 1.0\r\n}\r\n');
  expect(
    (await createHandler()(createPost(bodyWithBom, { 'Content-Type': 'Application/JSON; charset=UTF-8' })))
      .status,
  ).toBe(200);
});

test.each(['text/plain', 'text/plain; application/json', 'application/x-www-form-urlencoded'])(
  'a body of type %s, which needs no CORS preflight, gets 415',
  async (type) => {
    await expectProblem(
      createHandler()(createPost(undefined, { 'Content-Type': type })),
      415,
      'unsupported_media_type',
    );
    expect(await countOrders()).toBe(0);
  },
);

test('a body may reach maxBodyBytes, and reading of an infinite stream stops just past the limit', async () => {
  expect((await createHandler({ maxBodyBytes: 14 })(createPost())).status).toBe(201);
  await expectProblem(createHandler({ maxBodyBytes: 13 })(createPost()), 413, 'body_too_large');
  let sentByteCount = 0;
  const infiniteStream = new ReadableStream({
    pull(controller) {
      sentByteCount += 65_536;
      controller.enqueue(new Uint8Array(65_536));
    },
  });
  await expectProblem(createHandler()(createPost(infiniteStream)), 413, 'body_too_large');
  expect(sentByteCount).toBeLessThan(1_300_000);
});

test('a body that declares an excessive Content-Length is not read', async () => {
  const request = createPost(undefined, { 'Content-Length': '1048577' });
  await expectProblem(createHandler()(request), 413, 'body_too_large');
  expect(request.bodyUsed).toBe(false);
});

test('a body with thousands of validation errors gets the first hundred', async () => {
  const response = createHandler({ schema: z.array(z.string()) })(createPost(Array(5000).fill(1)));
  expect((await expectProblem(response, 400, 'invalid_input')).error.issues).toHaveLength(100);
});

proxyTest(
  'an unknown outcome gets 503 with Retry-After, and a retry with its key replays the order',
  async () => {
    const proxy = await db.proxy();
    const proxiedShop = db.shop({ prisma: db.connect({ url: proxy.url }), maxAttempts: 1 });
    await proxiedShop.getStock(sku);
    proxy.dropNextCommitReply();
    const response = await createHandler({}, proxiedShop)(createPostWithKey(null));
    expect(proxy.fired).toBe(true);
    expect(response.headers.get('Retry-After')).toBe('1');
    const { requestId } = await expectProblem(response, 503, 'outcome_unknown');
    expect((await createHandler({}, proxiedShop)(createPostWithKey(requestId))).status).toBe(200);
    expect(await countOrders()).toBe(1);
  },
);

test("a handler receives the route's parameters, accepts an empty body, and returns its refusal's details", async () => {
  const { id } = await (await createHandler()(createPost())).json();
  const cancel = routeHandler({
    schema: z.object({}),
    scope: () => `ana ${sku}`,
    run: (_body, request, _http, { orderId }: { orderId: string }) =>
      shop.cancelOrder({ orderId, customerId: request.scope }, request),
  });
  const send = (key: string, orderId = id) => cancel(createPost('', { 'Idempotency-Key': key }), { orderId });
  expect((await send('a')).status).toBe(201);
  expect((await expectProblem(send('b'), 422, 'nothing_open')).error.status).toBe('cancelled');
  await expectProblem(send('c', randomUUID()), 404, 'order_not_found');
  expect(await shop.getStock(sku)).toMatchObject({ onHand: 5 });
});

test('once.run is supported, with custom refusal statuses and a percent-encoded Location', async () => {
  const create = routeHandler({
    schema: z.object({ name: z.string() }),
    scope: () => sku,
    run: (input, request) =>
      shop.once.run({ operation: 'signUp', input, ...request }, async ({ tx, refuse }) => {
        if (input.name === 'root') return refuse({ code: 'reserved', message: 'That name is reserved.' });
        return tx.account.create({ data: input });
      }),
    location: ({ name }) => `/accounts/${name}`,
    statuses: { reserved: 403 },
  });
  const name = '李\r\nX: 1';
  expect((await create(createPost({ name }))).headers.get('Location')).toBe(
    '/accounts/%E6%9D%8E%0D%0AX:%201',
  );
  expect((await create(createPost({ name }))).status).toBe(200);
  await expectProblem(create(createPost({ name: 'root' }, { 'Idempotency-Key': 'b' })), 403, 'reserved');
  expect(await db.prisma.account.count()).toBe(1);
});

test('an application error is rethrown unchanged', async () => {
  const error = new Error('a bug');
  await expect(createHandler({ run: () => Promise.reject(error) })(createPost())).rejects.toBe(error);
});

test('a handler without scope throws an error that names the option', () => {
  expect(() => createHandler({ scope: undefined })).toThrow('scope: must be a function');
});

test('only a 401 has a WWW-Authenticate challenge', async () => {
  const getChallenge = async (options, user) =>
    (await createHandler(options)(createPost({ quantity: 6 }, { User: user }))).headers.get(
      'WWW-Authenticate',
    );
  expect(await getChallenge({}, null)).toBe('Bearer');
  expect(await getChallenge({ challenge: 'Basic realm="shop"' }, null)).toBe('Basic realm="shop"');
  expect(await getChallenge({ statuses: { insufficient_stock: 401 } }, 'ana')).toBe('Bearer');
  expect(await getChallenge({}, 'ana')).toBeNull();
  expect(() => createHandler({ challenge: 'a\r\nX: 1' })).toThrow('challenge: must be printable ASCII');
});

test("scope receives the handler's extra arguments, and 0, 0n and '0' are the same scope", async () => {
  const send = (id) => createHandler({ scope: (_http, user) => user.id })(createPostWithKey(sku), { id });
  expect((await (await send(0)).json()).customer.id).toBe('0');
  const statuses = [];
  for (const id of [0n, '0', 42, NaN, '']) statuses.push((await send(id)).status);
  expect(statuses).toEqual([200, 200, 201, 401, 401]);
  await expect(send(2 ** 53)).rejects.toThrow('scope: must be a string, a safe integer or a bigint');
  expect(await countOrders()).toBe(2);
});

test('the detail advises a new Idempotency-Key only if the first request was not applied', async () => {
  const getDetail = async (key, quantity) =>
    (await (await createHandler()(createPost({ quantity }, { 'Idempotency-Key': key }))).json()).detail;
  await getDetail('placed', 1);
  await getDetail('refused', 6);
  await shop.once.abandon({ operation: 'shop.placeOrder', requestId: 'abandoned', scope: `ana ${sku}` });

  expect(await getDetail('placed', 2)).toMatch(
    /Idempotency-Key and other input took effect. Nothing more was done.$/,
  );
  expect(await getDetail('refused', 2)).toMatch(/was refused. Use a new Idempotency-Key.$/);
  expect(await getDetail('abandoned', 2)).toMatch(/never run. Use a new Idempotency-Key.$/);
});

describe('a body', () => {
  const echoInput = (input, request) => shop.once.run({ operation: 'echo', input, ...request }, () => input);
  const send = (body, headers = {}) =>
    createHandler({ schema: z.json(), run: echoInput })(createPost(body, headers));
  const createCharsetHeader = (charset) => ({ 'Content-Type': `application/json; charset=${charset}` });
  const createFailingStream = () =>
    new ReadableStream({ pull: (controller) => controller.error(new Error('aborted')) });

  test.each([
    ['an integer past 2^53', '{"id":9007199254740993}', {}, 400, '9007199254740993 cannot be read exactly'],
    ['a round integer past 2^53', '[-12345678901234567000]', {}, 400, 'cannot be read exactly'],
    ['too many digits', '[1.0000000000000001]', {}, 400, 'cannot be read exactly'],
    ['too many digits and an exponent', '[9.007199254740993e15]', {}, 400, 'cannot be read exactly'],
    ['a million digits', `0.1${'0'.repeat(1e6)}1`, {}, 400, '000... cannot be read exactly'],
    ['an overflow', '[1e999]', {}, 400, '1e999 cannot'],
    ['an underflow', '[1E-999]', {}, 400, '1E-999 cannot'],
    ['a duplicate key', '{"a":1,"b":{"c":[]},"a" :2}', {}, 400, '"a" appears twice'],
    ['a duplicate key that is escaped', '[{"a":1,"\\u0061":2}]', {}, 400, 'appears twice'],
    ['__proto__', '{"a":{"__proto__":{"admin":true}}}', {}, 400, '__proto__'],
    ['excessive nesting', '['.repeat(1e5) + ']'.repeat(1e5), {}, 400, 'nested past 256'],
    ['a truncated number', '12', { 'Content-Length': '3' }, 400, 'truncated'],
    ['no bytes despite its Content-Length', '', { 'Content-Length': '14' }, 400, 'truncated'],
    ['a stream error', createFailingStream(), {}, 400, 'truncated'],
    ['UTF-16', Buffer.from('\uFEFF{}', 'utf16le'), {}, 400, 'UTF-8'],
    ['a UTF-16 charset', Buffer.from('{}', 'utf16le'), createCharsetHeader('utf-16le'), 415, 'charset'],
    [
      'Latin-1 that is also UTF-8',
      Buffer.from('"Ã©"', 'latin1'),
      createCharsetHeader('ISO-8859-1'),
      415,
      'charset',
    ],
    ['UTF-7', '"+AOk-"', createCharsetHeader('"utf-7"'), 415, 'charset'],
    ['gzip', gzipSync('{}'), { 'Content-Encoding': 'gzip' }, 415, 'Content-Encoding'],
  ])(
    'with %s is rejected with the cause, and does not consume the key',
    async (_name, body, headers, status, cause) => {
      const problem = await (await send(body, headers)).json();
      expect(problem).toMatchObject({ status, detail: expect.stringContaining(cause) });
      expect((await send('{}')).status).toBe(201);
    },
  );

  test.each([
    ['other number notations', '[1.50,1E2,-0.0,0e9,9007199254740991,6.02e+23,0.00000010]', {}],
    ['one key in several objects', '{"a":{"a":1,"b":[{"a":2},{"a":3}]},"b":"a"}', {}],
    ['JSON inside its strings', '["\\\\","{\\"a\\":1e999,\\"a\\":","__proto__"]', {}],
    ['a long string of escapes', `"${'\\n'.repeat(500_000)}"`, {}],
    ['ASCII labelled as Latin-1', '"\\u00e9"', createCharsetHeader('ISO-8859-1')],
    [
      'a quoted charset, and no encoding',
      '"é"',
      { ...createCharsetHeader('"UTF-8"'), 'Content-Encoding': 'identity' },
    ],
    ['whitespace that an adapter removed', '{"a":1}', { 'Content-Length': '9' }],
  ])('with %s is the same request as its canonical form', async (_name, body, headers) => {
    const canonicalBody = JSON.stringify(JSON.parse(body));
    expect(await (await send(body, headers)).text()).toBe(canonicalBody);
    expect((await send(canonicalBody)).status).toBe(200);
  });

  test('that was already consumed throws, instead of being read as empty', async () => {
    const request = createPost();
    await request.body.pipeTo(new WritableStream());
    await expect(createHandler({ schema: z.object({}) })(request)).rejects.toThrow(
      'The body was read before',
    );
  });
});
