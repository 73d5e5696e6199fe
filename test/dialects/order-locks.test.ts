import { openSession } from '../support/create-database';
import { provider, schema, serverTest, useDatabase } from '../support/database';

const db = useDatabase();

// On MySQL, order ids have another collation than the other keys, and the lock must still use their index.
serverTest('a command on one order does not wait for the lock on another', async () => {
  const shop = db.shop({ timeoutMs: 10_000 });
  const createOrder = async (sku: string) => {
    await shop.saveProduct({ sku, name: sku, priceMinor: 1, currency: 'USD' });
    await shop.receiveStock({ lines: [{ sku, quantity: 1 }] });
    await shop.placeOrder({ customer: { id: sku }, lines: [{ sku, quantity: 1 }] });
    return (await db.prisma.order.findFirstOrThrow({ where: { customerId: sku } })).id;
  };
  const [lockedId, unlockedId] = [await createOrder('MUG'), await createOrder('CUP')];
  const quoteName = (text: string) => (provider === 'mysql' ? `\`${text}\`` : `"${text}"`);
  const qualifyTable = (text: string) => (schema ? `${schema}.` : '') + quoteName(text);
  const session = await openSession(db.url);
  try {
    await session.query(provider === 'sqlserver' ? 'BEGIN TRAN' : 'BEGIN');
    await session.query(`UPDATE ${qualifyTable('Order')} SET scope = 'held' WHERE id = '${lockedId}'`);
    await session.query(
      `UPDATE ${qualifyTable('OrderLine')} SET name = 'held' WHERE ${quoteName('orderId')} = '${lockedId}'`,
    );
    expect(await shop.cancelOrder({ orderId: unlockedId })).toMatchObject({ ok: true });
  } finally {
    await session.close();
  }
});
