import type { Metadata } from 'next';
import Link from 'next/link';
import type { ReactNode } from 'react';
import { OrderButton } from '@/components/order-button';
import { OrderCard } from '@/components/order-card';
import { Pager } from '@/components/pager';
import { Screen } from '@/components/screen';
import { Unavailable } from '@/components/unavailable';
import { findOrders, orderQuerySchema } from '@/lib/orders';
import { getCustomerId } from '@/lib/session';
import { ignoreUnavailable } from '@/lib/unavailable';

export const metadata: Metadata = { title: 'My orders' };

export default async function OrdersPage({ searchParams }: PageProps<'/orders'>): Promise<ReactNode> {
  const customer = await getCustomerId();
  const query = orderQuerySchema.parse(await searchParams);
  const page = customer
    ? await findOrders(query, { customerId: customer }).catch(ignoreUnavailable)
    : { orders: [], nextCursor: null };
  if (!page) return <Unavailable />;
  const { orders, nextCursor } = page;
  return (
    <Screen title="My orders">
      {orders.length === 0 && !query.cursor && (
        <p className="card">
          You have no orders yet. <Link href="/">Go to the shop</Link>.
        </p>
      )}
      <div className="orders">
        {orders.map((order) => (
          <OrderCard key={order.id} order={order}>
            <OrderButton kind="cancel" order={order} />
          </OrderCard>
        ))}
      </div>
      <Pager path="/orders" query={query} nextCursor={nextCursor} />
    </Screen>
  );
}
