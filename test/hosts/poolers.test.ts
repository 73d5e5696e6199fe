// Neither Supavisor nor Neon's proxy runs here. A stub sends their errors to the real pg adapter.
import { ORDER_MUG, ORDER_METHODS } from '../cluster/mugs';
import { useDatabase } from '../support/database';
import { createMugShop } from './mugs';
import { startPooler } from './pooler';

const db = useDatabase();

let pooler: Awaited<ReturnType<typeof startPooler>>;
beforeEach(async () => void (pooler = await startPooler(db.url)));
afterEach(() => pooler.stop());

const createPooledShop = () => createMugShop(db.connect({ url: pooler.url }), db.prisma);
const LOST_BACKEND = { severity: 'FATAL', code: 'XX000', message: 'DbHandler exited.' };

describe.each(ORDER_METHODS)('%s', (method) => {
  test.each(['statement', 'commit'] as const)(
    'places one order if the backend is lost at a %s',
    async (step) => {
      const { shop, countNewOrders } = await createPooledShop();
      await shop.getStock('MUG');
      pooler.injectError(step, LOST_BACKEND);
      expect(await ORDER_MUG[method](shop, {})).toMatchObject({ ok: true, replayed: step === 'commit' });
      expect([pooler.firedCount, await countNewOrders()]).toEqual([1, 1]);
    },
  );
});

test.each([
  ['FATAL', 'Max client connections reached', 'pool'],
  ['FATAL', '(EMAXCONNSESSION) max clients reached in session mode', 'pool'],
  ['FATAL', 'Unable to check out connection from the pool due to timeout', 'pool'],
  ['ERROR', "Couldn't connect to compute node", 'connection'],
  ['ERROR', 'Failed to acquire permit to connect to the database.', 'pool'],
])('a login that gets %s "%s" is retried', async (severity, message, reason) => {
  const { shop, retries, countNewOrders } = await createPooledShop();
  pooler.injectError('login', { severity, code: 'XX000', message });
  expect(await ORDER_MUG.placeOrder(shop, {})).toMatchObject({ ok: true });
  expect([pooler.firedCount, retries, await countNewOrders()]).toEqual([1, [reason], 1]);
});

test.each([
  ['FATAL', 'Tenant or user not found'],
  ['FATAL', '(ENOTFOUND) tenant/user postgres.acme not found'],
  ['FATAL', 'SSL connection is required'],
  ['FATAL', '(ECIRCUITBREAKER) too many authentication failures, new connections are temporarily blocked'],
  ['ERROR', "password authentication failed for user 'ana'"],
])('a login that gets %s "%s" fails with that message and no retry', async (severity, message) => {
  const { shop, retries, countNewOrders } = await createPooledShop();
  pooler.injectError('login', { severity, code: 'XX000', message }, Infinity);
  await expect(ORDER_MUG.placeOrder(shop, {})).rejects.toThrow(message);
  expect([retries, await countNewOrders()]).toEqual([[], 0]);
});
