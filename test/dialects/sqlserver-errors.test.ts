// No SQL Server runs here. These errors pass from a stub through the real tedious, mssql, adapter and client.
import { types } from 'node:util';
import { createShop } from '../../src';
import { diagnose } from '../../src/dialects/diagnose';
import { createClient } from '../support/create-client';
import { startTdsStub, type StubFault, type Step } from './tds-stub';

// mssql keeps a socket error's code only if it is `instanceof Error`, which under jest Node's own are not.
Object.defineProperty(Error, Symbol.hasInstance, {
  value(this: unknown, value: unknown): boolean {
    return this === Error
      ? types.isNativeError(value)
      : Function.prototype[Symbol.hasInstance].call(this, value);
  },
});

const MUG = { sku: 'MUG', name: 'Mug', priceMinor: 8900, currency: 'USD' };

let stub: Awaited<ReturnType<typeof startTdsStub>>;
let prisma: ReturnType<typeof createClient>;

beforeEach(async () => void (stub = await startTdsStub()));
afterEach(async () => {
  await stub.stop();
  await prisma.$disconnect();
});

function createShopWith(settings = '') {
  const retries: string[] = [];
  prisma = createClient(stub.url + settings);
  const onEvent = (event) => event.type === 'retry' && retries.push(event.reason);
  return { retries, shop: createShop({ prisma, provider: 'sqlserver', timeoutMs: 300_000, onEvent }) };
}

const STEPS: Step[] = ['prelogin', 'login', 'begin', 'statement', 'commit'];

test.each<[StubFault, Step, string]>([
  ...STEPS.flatMap((step): [StubFault, Step, string][] => [
    ['close', step, 'connection'],
    ['reset', step, 'connection'],
  ]),
  [2601, 'statement', 'race'],
  [2627, 'statement', 'race'],
  [1205, 'statement', 'conflict'],
  [1205, 'commit', 'conflict'],
  [3960, 'statement', 'conflict'],

  // The session was killed, the server is shutting down, or the transaction is gone.
  [596, 'statement', 'connection'],
  [596, 'commit', 'connection'],
  [6005, 'begin', 'connection'],
  [3902, 'commit', 'connection'],
  [3971, 'statement', 'connection'],
  // Azure SQL is moving the database, or is busy.
  [40197, 'statement', 'connection'],
  [40197, 'commit', 'connection'],
  [40501, 'statement', 'connection'],
  [40613, 'begin', 'connection'],
  ...[615, 926, 4221, 40143, 40540, 42108, 42109].map((number): [StubFault, Step, string] => [
    number,
    'statement',
    'connection',
  ]),
  // A limit on workers, sessions, locks or operations.
  ...[1204, 10928, 10929, 10936, 49918, 49919, 49920].map((number): [StubFault, Step, string] => [
    number,
    'statement',
    'pool',
  ]),
  [10928, 'begin', 'pool'],
  [10929, 'commit', 'pool'],
  // The primary has become a secondary.
  [976, 'statement', 'connection'],
  [3906, 'statement', 'connection'],
  // Memory-optimized tables.
  [41302, 'statement', 'conflict'],
  [41305, 'commit', 'conflict'],
])('%s at the %s is retried as a fault of kind %s', async (fault, step, reason) => {
  const { shop, retries } = createShopWith();
  stub.injectFault(step, fault);
  expect(await shop.saveProduct(MUG)).toMatchObject({ ok: true });
  expect([stub.fired, retries]).toEqual([true, [reason]]);
});

test.each<[Step, string]>([
  ['login', ';connectionTimeout=300'],
  ['statement', ';socketTimeout=300'],
  ['commit', ';socketTimeout=300'],
])("the driver's own timeout at an unresponsive %s is retried", async (step, settings) => {
  const { shop, retries } = createShopWith(settings);
  stub.injectFault(step, 'silence');
  expect(await shop.saveProduct(MUG)).toMatchObject({ ok: true });
  expect([stub.fired, retries[0]]).toEqual([true, 'connection']);
});

test.each([
  [40613, "Database 'shop' on server 'acme' is not currently available.", 'connection'],
  [40501, 'The service is currently busy. Retry the request after 10 seconds.', 'connection'],
  [10928, 'Resource ID : 2. The session limit for the database is 300 and has been reached.', 'pool'],
  [49918, 'Cannot process request. Not enough resources to process request.', 'pool'],
  [4060, 'Cannot open database "shpo" requested by the login. The login failed.', 'access'],
  [18456, "Login failed for user 'u'.", 'access'],
])(
  'error %d at login, whose number the driver drops, is classified by its message',
  async (number, text, diagnosis) => {
    createShopWith();
    // More often than the driver's own three retries.
    stub.injectFault('login', number, { text, times: 8 });
    expect(await prisma.$transaction(async () => {}, { maxWait: 30_000 }).catch(diagnose)).toBe(diagnosis);
  },
);

test('a pool that has no free connection is a fault', async () => {
  createShopWith(';connectionLimit=1;poolTimeout=1');
  const longTimeoutOptions = { maxWait: 30_000, timeout: 30_000 };
  const second = prisma.$transaction(
    () => prisma.$transaction(async () => {}, longTimeoutOptions),
    longTimeoutOptions,
  );
  expect(await second.catch(diagnose)).toBe('pool');
});

test.each([207, 208])('error %d, a missing column or table, is a schema mismatch', async (number) => {
  const { shop } = createShopWith();
  stub.injectFault('statement', number);
  await expect(shop.saveProduct(MUG)).rejects.toMatchObject({ code: 'schema_mismatch' });
});

test.each<[number, Step]>([
  [18456, 'login'],
  [229, 'statement'],
  [547, 'statement'],
  // A raw query with too few parameters.
  [137, 'statement'],
  [8178, 'statement'],
  // To MySQL these numbers mean a shutdown and a conflict.
  [1053, 'statement'],
  [1020, 'commit'],
  // To ProxySQL this is a lost server, and to SQL Server a full log.
  [9002, 'statement'],
])('error %d at the %s is rethrown with no retry', async (number, step) => {
  const { shop, retries } = createShopWith();
  stub.injectFault(step, number);
  await expect(shop.saveProduct(MUG)).rejects.toThrow();
  expect([stub.fired, retries]).toEqual([true, []]);
});

test("a unique violation in once.run's callback is the application's own, and is rethrown", async () => {
  const { shop, retries } = createShopWith();
  const run = shop.once.run({ operation: 'open', input: null }, async ({ tx }) => {
    stub.injectFault('statement', 2627);
    await tx.account.createMany({ data: [{ name: 'Ana' }] });
  });
  await expect(run).rejects.toMatchObject({ code: 'P2002' });
  expect(retries).toEqual([]);
});

test('error 1222, a lock timeout, is retried', async () => {
  const { shop, retries } = createShopWith();
  stub.injectFault('statement', 1222);
  expect(await shop.getStock('MUG')).toBeNull();
  expect(retries).toEqual(['lock_timeout']);
});
