// A shipped order no longer matches the "To ship" filter. If its card vanished, its result would too, and the next
// card would move under the pointer. So it stays listed until the next navigation, when proxy.ts clears the cookie.
import { cookies } from 'next/headers';
import { z } from 'zod';

export const PINNED_ORDERS_COOKIE = 'pinned-orders';
const MAX_PINNED_ORDERS = 20;

export async function getPinnedOrderIds(): Promise<string[]> {
  // A cookie that proxy.ts has just deleted is present, with no value.
  const ids = (await cookies()).get(PINNED_ORDERS_COOKIE)?.value?.split('.') ?? [];
  return ids.filter((id) => z.guid().safeParse(id).success).slice(-MAX_PINNED_ORDERS);
}

export async function pinOrder(orderId: string): Promise<void> {
  const ids = new Set([...(await getPinnedOrderIds()), orderId]);
  (await cookies()).set(PINNED_ORDERS_COOKIE, [...ids].join('.'), { httpOnly: true, sameSite: 'lax' });
}
