import { hash, randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import * as fc from 'fast-check';
import { generateClient } from '../../scripts/generate';
import { createClientGetter } from '../../src/prisma/client';
import { toJsonValue, hashedText, readAsJson, readValue, storedText } from '../../src/core/serialization';
import { provider, useDatabase } from '../support/database';

const db = useDatabase();
const { Decimal } = require(generateClient(provider, { test: true })).Prisma;
const createRequest = (input = null) => ({ operation: 'keep', requestId: randomUUID(), input });

const NON_JSON_VALUE = {
  at: new Date('2030-01-02T03:04:05.678Z'),
  id: -(2n ** 70n),
  lines: [{ price: new Decimal('12345678901234567890123456789.10'), note: '$Date:1\n' }],
  photo: new Uint8Array([0, 255, 10]),
  file: Buffer.from('hi'),
};

describe('the serialized form', () => {
  test('never changes', () => {
    const at = '"at":"$Date:2030-01-02T03:04:05.678Z"';
    const id = '"id":"$BigInt:-1180591620717411303424"';
    const price = '"price":"$Decimal:12345678901234567890123456789.1"';
    const note = '"note":"$$Date:1\\n"';
    expect(storedText.parse(NON_JSON_VALUE)).toBe(
      `rich1:{${at},${id},"lines":[{${price},${note}}],"photo":"$Bytes:AP8K","file":"$Buffer:aGk="}`,
    );
    expect(hashedText.parse(NON_JSON_VALUE)).toBe(
      `rich1:{${at},"file":"$Bytes:aGk=",${id},"lines":[{${note},${price}}],"photo":"$Bytes:AP8K"}`,
    );
  });

  test('of plain JSON is that JSON, even where it looks like a tagged value', async () => {
    const once = db.once();
    for (const value of [{ at: '$BigInt:1', b: '$$' }, 'rich1:"$BigInt:1"']) {
      const request = createRequest(value);
      await once.run(request, () => value);

      const text = JSON.stringify(value);
      const [record] = await db.prisma.idempotencyRecord.findMany({
        where: { requestId: request.requestId },
      });
      expect(record).toMatchObject({ outcome: text, requestHash: `v1:${hash('sha256', text)}` });
      expect((await once.run(request, () => null)).value).toEqual(value);
    }
  });

  test('round-trips any value, and has no line break', async () => {
    const key = fc.constantFrom('a', '$', '__proto__', 'constructor', 'toJSON', 'then');
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(null, true, 1.5, '', '$', '$$', '$Decimal:1', '"$Decimal:', 'rich1:', '\r\n'),
        fc.date({ noInvalidDate: true }),
        fc.bigInt(),
        fc.uint8Array().map((bytes) => bytes.subarray(1)),
        fc.tuple(fc.bigInt(), fc.integer({ min: -99, max: 99 })).map(([n, e]) => new Decimal(`${n}e${e}`)),
        fc.array(tie('value')),
        fc.array(fc.tuple(key, tie('value'))).map(Object.fromEntries),
      ),
    }));
    const inspectValue = (inspected) => inspect(inspected, { depth: null, maxArrayLength: null });
    const roundTripProperty = fc.asyncProperty(value, async (original) => {
      const text = storedText.parse(original);
      expect(text).not.toMatch(/[\r\n]/);
      expect(inspectValue(await readValue(text, createClientGetter(db.prisma, undefined)().driver))).toBe(
        inspectValue(original),
      );
      expect(JSON.stringify(readAsJson(text))).toBe(JSON.stringify(toJsonValue(original)));
    });
    await fc.assert(roundTripProperty, { seed: 1, numRuns: 300 });
  });
});

test('inputs have the same hash only if they are equal', () => {
  const time = NON_JSON_VALUE.at.toISOString();
  const groups = [
    [new Decimal('1.10'), new Decimal(1.1), new (Decimal.clone({ toExpPos: 0, precision: 1 }))('11e-1')],
    [new Decimal(0), new Decimal('-0.00')],
    [Buffer.from([1]), new Uint8Array([1]), new Uint8Array([0, 1, 2]).subarray(1, 2)],
    [
      { a: 1n, b: 2n },
      { b: 2n, c: undefined, a: 1n },
    ],
    [new Date(time), new Date('2030-01-02T04:04:05.678+01:00')],
    ...[1, 1n, '1', new Decimal(1), [1], 'AQ==', time, `$Date:${time}`, 'rich1:"$BigInt:1"'].map((value) => [
      value,
    ]),
    [[1n, 1n]],
    [[1n, '$BigInt:1']],
    [[1n, '$$BigInt:1']],
  ];
  const texts = groups.map((group) => new Set(group.map((value) => hashedText.parse(value))));

  expect(texts.map((set) => set.size)).toEqual(groups.map(() => 1));
  expect(new Set(texts.flatMap((set) => [...set])).size).toBe(groups.length);
});

test('a result and a message round-trip, also through a replay and a lookup', async () => {
  const request = createRequest(NON_JSON_VALUE);
  const first = await db
    .once()
    .run(request, (context) => (context.enqueue('rich', NON_JSON_VALUE), NON_JSON_VALUE));
  const { operation, requestId } = request;
  const once = db.once();
  const payloads = [];
  await once.drainOutbox(({ payload }) => payloads.push(payload), { topics: 'all' });
  const storedOutcomes = [
    await once.run(request, () => null),
    await once.get({ operation, requestId }),
    await once.abandon({ operation, requestId }),
  ];

  expect(storedOutcomes).toEqual(storedOutcomes.map(() => ({ ...first, replayed: true })));
  expect(payloads).toHaveLength(1);
  for (const value of [first.value, ...storedOutcomes.map((outcome) => outcome.value), ...payloads]) {
    expect(value).toEqual(NON_JSON_VALUE);
    expect(value.lines[0].price).toBeInstanceOf(Decimal);
    expect([Buffer.isBuffer(value.file), Buffer.isBuffer(value.photo)]).toEqual([true, false]);
  }
  const other = await once.run(
    { ...request, input: { ...NON_JSON_VALUE, at: NON_JSON_VALUE.at.toISOString() } },
    () => null,
  );
  expect(other.error.code).toBe('request_mismatch');
});

test('a refusal keeps its values, on a replay too', async () => {
  const [once, request] = [db.once(), createRequest()];
  const refusal = { code: 'no', message: 'No.', ...NON_JSON_VALUE };
  for (const replayed of [false, true]) {
    const outcome = await once.run(request, (context) => context.refuse(refusal));
    expect(outcome).toEqual({ requestId: request.requestId, replayed, ok: false, error: refusal });
  }
});

test('a row of an extended client is a result, with its computed fields', async () => {
  const rawQueries = [];
  const prisma = db
    .connect()
    .$extends({
      query: { $queryRawUnsafe: ({ args, query }) => (rawQueries.push(args[0]), query(args)) },
    })
    .$extends({
      result: {
        account: { fee: { needs: { name: true }, compute: ({ name }) => new Decimal(name.length).div(8) } },
      },
    });
  const [once, request] = [db.once({ prisma }), createRequest()];
  const callback = ({ tx }) => tx.account.create({ data: { name: 'Ana' }, include: { notes: true } });
  const first = await once.run(request, callback);

  expect(first.value).toMatchObject({ name: 'Ana', notes: [], fee: new Decimal('0.375') });
  expect(first.value.fee).toBeInstanceOf(Decimal);
  expect(await once.run(request, callback)).toStrictEqual({ ...first, replayed: true });
  // The lookup of the Decimal class must not reach the application's query extension.
  expect(rawQueries).not.toContain('');
});

test('a Decimal from a replay can be passed to Prisma', async () => {
  const [once, request] = [db.once(), createRequest()];
  const castToDecimal = async (client, value) =>
    (await client.$queryRaw`SELECT CAST(${value} AS DECIMAL(30, 2)) AS n`)[0].n;
  // SQL Server's driver reads a DECIMAL as a float, which holds 15 digits.
  const amount = provider === 'sqlserver' ? '1234567890.10' : '12345678901234567890.10';
  const callback = ({ tx }) => castToDecimal(tx, new Decimal(amount));
  await once.run(request, callback);
  const { value } = await once.run(request, callback);

  expect((await castToDecimal(db.prisma, value)).toFixed(2)).toBe(amount);
});

test.each([
  ['must not be an invalid Date', () => new Date(NaN)],
  ['must be a finite Decimal', () => new Decimal(NaN)],
  ['must be a finite Decimal', () => new Decimal(Infinity)],
  [
    'must be plain JSON, a Date, a Temporal value, a bigint, a Decimal or a Uint8Array, not Set',
    () => new Set(),
  ],
  [
    'must be plain JSON, a Date, a Temporal value, a bigint, a Decimal or a Uint8Array, not Int8Array',
    () => new Int8Array(),
  ],
])('a value that cannot be stored is named by its path: %s', async (problem, createValue) => {
  const outcome = await db.once().run(createRequest({ id: 1n, lines: [{ at: createValue() }] }), () => null);
  expect(outcome.error.message).toBe(`input.lines.0.at: ${problem}`);
});

test.each([
  ['bytes', () => new Uint8Array(800_000)],
  ['a bigint', () => 1n << 50_000_000n],
  ['a huge Decimal', () => new Decimal('1e9000000000000')],
  ['a tiny Decimal', () => new Decimal('1e-9000000000000')],
])('%s over 1 MiB when serialized is refused', (_, createValue) => {
  expect(storedText.safeParse([createValue()]).error.issues[0].message).toBe('must be at most 1 MiB as JSON');
});

test('a scope is the same as a number, a bigint and a string, unless the number may have been rounded', async () => {
  const [once, request] = [db.once(), createRequest()];
  const { operation, requestId } = request;
  const outcomes = [];
  for (const scope of [0, 0n, '0', 1]) outcomes.push(await once.run({ ...request, scope }, () => null));

  expect(outcomes.map((outcome) => outcome.replayed)).toEqual([false, true, true, false]);
  expect(await once.get({ operation, requestId, scope: 1 })).toMatchObject({ ok: true });
  for (const scope of [2 ** 53, 1.5, NaN, undefined]) {
    const { error } = await once.run({ ...request, scope }, () => null);
    expect(error.message).toBe('scope: must be a string, a safe integer or a bigint');
  }
});
