import { createHash } from 'node:crypto';
import { useDatabase } from '../support/database';

const db = useDatabase();

const orderId = '01890000-0000-7000-8000-000000000000';
const lines = [
  { sku: 'B', quantity: 1 },
  { sku: 'A', quantity: 2 },
];
const keyedLines = lines.map((line) => ({ ...line, key: line.sku }));
const LINES = '"lines":[{"quantity":2,"sku":"A"},{"quantity":1,"sku":"B"}]';

// A retry may cross a deploy, so these strings must be the same in every release. A new optional field that changed
// them would turn every older request's retry into a mismatch.
const VECTORS = [
  [
    'saveProduct',
    { sku: 'A', name: 'Mug', priceMinor: 8900, currency: 'usd' },
    '{"active":true,"currency":"USD","name":"Mug","priceMinor":8900,"sku":"A"}',
  ],
  [
    'saveProduct',
    { sku: 'B', name: 'Mug', priceMinor: 1, currency: 'USD', active: false, stockPolicy: 'backorder' },
    '{"active":false,"currency":"USD","name":"Mug","priceMinor":1,"sku":"B","stockPolicy":"backorder"}',
  ],
  // The product stays inactive and on backorder, and the hash equals that of 0.1.0.
  [
    'saveProduct',
    { sku: 'B', name: 'Mug', priceMinor: 2, currency: 'USD', active: undefined, stockPolicy: undefined },
    '{"active":true,"currency":"USD","name":"Mug","priceMinor":2,"sku":"B"}',
  ],
  [
    'placeOrder',
    {
      customer: { id: '42' },
      lines: keyedLines.map((line) => ({ ...line, metadata: {} })),
      prices: [],
      currency: undefined,
    },
    `{"adjustments":[],"customer":{"id":"42"},${LINES},"location":"main","metadata":"{}"}`,
  ],
  ['cancelOrder', { orderId, lines: keyedLines }, `{${LINES},"orderId":"${orderId}"}`],
  [
    'placeOrder',
    {
      customer: { id: '42' },
      lines: [
        { sku: 'A', key: 'x', quantity: 1, metadata: { b: 1, a: 2 } },
        { sku: 'A', quantity: 1 },
      ],
      prices: [
        { sku: 'A', key: 'x', unitPriceMinor: 2 },
        { sku: 'A', key: 'A', unitPriceMinor: 1 },
      ],
      currency: 'eur',
    },
    '{"adjustments":[],"currency":"EUR","customer":{"id":"42"},' +
      '"lines":[{"quantity":1,"sku":"A"},{"key":"x","metadata":"{\\"a\\":2,\\"b\\":1}","quantity":1,"sku":"A"}],"location":"main",' +
      '"metadata":"{}","prices":[{"sku":"A","unitPriceMinor":1},{"key":"x","sku":"A","unitPriceMinor":2}]}',
  ],
  ['receiveStock', { lines }, `{${LINES},"location":"main"}`],
  [
    'placeOrder',
    { customer: { id: '42' }, lines },
    `{"adjustments":[],"customer":{"id":"42"},${LINES},"location":"main","metadata":"{}"}`,
  ],
  [
    'placeOrder',
    {
      customer: { id: '42', name: 'Ána', email: 'a@b.c' },
      lines,
      location: 'x',
      expectedTotalMinor: 5,
      adjustments: [{ label: 'Tax', amountMinor: 1 }],
      metadata: { b: 1, a: 2 },
      holdMs: 9,
    },
    `{"adjustments":[{"amountMinor":1,"label":"Tax"}],"customer":{"email":"a@b.c","id":"42","name":"Ána"},"expectedTotalMinor":5,"holdMs":9,${LINES},"location":"x","metadata":"{\\"a\\":2,\\"b\\":1}"}`,
  ],
  ['confirmOrder', { orderId, customerId: '42' }, `{"customerId":"42","orderId":"${orderId}"}`],
  ['fulfilOrder', { orderId }, `{"orderId":"${orderId}"}`],
  ['cancelOrder', { orderId, lines }, `{${LINES},"orderId":"${orderId}"}`],
  ['returnOrder', { orderId, lines, restock: false }, `{${LINES},"orderId":"${orderId}","restock":false}`],
  [
    'adjustStock',
    { sku: 'A', delta: -1, reason: 'Broken' },
    '{"delta":-1,"location":"main","reason":"Broken","sku":"A"}',
  ],
  [
    'countStock',
    { sku: 'A', counted: 1, expected: 2 },
    '{"counted":1,"expected":2,"location":"main","sku":"A"}',
  ],
  ['transferStock', { lines, from: 'x', to: 'y' }, `{"from":"x",${LINES},"to":"y"}`],
] as const;

let shop;
beforeAll(() => void (shop = db.shop()));

async function readStoredHash({ requestId }) {
  return (await db.prisma.idempotencyRecord.findFirstOrThrow({ where: { requestId } })).requestHash;
}

test.each(VECTORS)(
  'the request hash of %s matches its test vector',
  async (command, input, canonicalJson) => {
    expect(await readStoredHash(await shop[command](input))).toBe(
      `v1:${createHash('sha256').update(canonicalJson).digest('hex')}`,
    );
  },
);

test('the request hash of a once.run input matches its test vector', async () => {
  const input = { b: [1.5, 1e21, null, true], a: 'é\n', 10: 0, 9: -0, B: {} };
  const canonicalJson = '{"10":0,"9":0,"B":{},"a":"é\\n","b":[1.5,1e+21,null,true]}';
  const outcome = await shop.once.run({ operation: 'pin', input }, () => null);
  expect(await readStoredHash(outcome)).toBe(
    `v1:${createHash('sha256').update(canonicalJson).digest('hex')}`,
  );
});
