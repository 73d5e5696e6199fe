import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { OrderButton } from '@/components/order-button';
import { OrderCard } from '@/components/order-card';
import { Pager } from '@/components/pager';
import { Screen } from '@/components/screen';
import { Unavailable } from '@/components/unavailable';
import { formatTime } from '@/lib/format';
import { findOrders, orderQuerySchema } from '@/lib/orders';
import { getPinnedOrderIds } from '@/lib/pinned-orders';
import { backend } from '@/lib/shop';
import { ignoreUnavailable } from '@/lib/unavailable';
import { OrderSearch } from './order-search';
import { ReceiveForm } from './receive-form';
import { ReturnForm } from './return-form';

export const metadata: Metadata = { title: 'Back office' };

export default async function OfficePage({ searchParams }: PageProps<'/office'>): Promise<ReactNode> {
  const query = orderQuerySchema.parse(await searchParams);
  const { shop, prisma } = backend();
  const pinnedIds = query.status ? await getPinnedOrderIds() : [];
  const results = await Promise.all([
    shop.listProducts(),
    findOrders(query, { pinnedIds }),
    shop.listMovements({ limit: 20 }),
  ]).catch(ignoreUnavailable);
  if (!results) return <Unavailable />;
  const [products, { orders, nextCursor }, movements] = results;
  const movedOrders = await prisma.order.findMany({
    where: { id: { in: movements.items.flatMap(({ orderId }) => orderId ?? []) } },
    select: { id: true, number: true },
  });
  return (
    <Screen title="Back office">
      <section className="card">
        <h2>Stock</h2>
        <table>
          <thead>
            <tr>
              <th>Product</th>
              <th className="number">For sale</th>
              <th className="number">To ship</th>
              <th className="number">On the shelf</th>
            </tr>
          </thead>
          <tbody>
            {products.items.map(({ sku, name, stock }) => (
              <tr key={sku}>
                <td>{name}</td>
                <td className="number">{stock.onHand}</td>
                <td className="number">{stock.toShip}</td>
                <td className="number">{stock.onShelf}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </section>
      <ReceiveForm products={products.items} />

      <h2 id="orders">Orders</h2>
      <OrderSearch query={query} />
      {orders.length === 0 && <p className="card">No orders were found.</p>}
      <div className="orders">
        {orders.map((order) => (
          <OrderCard key={order.id} order={order}>
            <OrderButton kind="ship" order={order} />
            <ReturnForm order={order} />
          </OrderCard>
        ))}
      </div>
      <Pager path="/office" query={query} nextCursor={nextCursor} />

      <section className="card">
        <h2>Latest movements</h2>
        <table>
          <thead>
            <tr>
              <th>What</th>
              <th className="number">Change</th>
              <th className="number">Left</th>
            </tr>
          </thead>
          <tbody>
            {movements.items.map(({ id, createdAt, sku, kind, orderId, reference, delta, onHandAfter }) => (
              <tr key={id}>
                <td>
                  {sku}, {kind}{' '}
                  <bdi className={orderId ? 'muted nowrap' : 'muted user-text'}>
                    {movedOrders.find((order) => order.id === orderId)?.number ?? reference}
                  </bdi>
                  <div className="muted">{formatTime(createdAt)}</div>
                </td>
                <td className="number">{delta > 0 ? `+${delta}` : delta}</td>
                <td className="number">{onHandAfter}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </section>
    </Screen>
  );
}
