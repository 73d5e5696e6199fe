import { NextResponse, type NextRequest } from 'next/server';
import { PINNED_ORDERS_COOKIE } from '@/lib/pinned-orders';

/**
 * `visitor` is a stub for authentication: each browser becomes a customer on its first page view.
 * `orderonce` lets a browser without JavaScript submit its first form without a confirmation.
 */
const RANDOM_COOKIES = ['visitor', 'orderonce'];

export function proxy(request: NextRequest): NextResponse {
  if (request.method !== 'GET') return NextResponse.next();
  const newCookies = RANDOM_COOKIES.filter((name) => !request.cookies.has(name)).map((name) => [
    name,
    crypto.randomUUID(),
  ]);
  for (const [name, value] of newCookies) request.cookies.set(name, value);
  const hadPinnedOrders = request.cookies.delete(PINNED_ORDERS_COOKIE);

  const response = NextResponse.next({ request });
  for (const [name, value] of newCookies)
    response.cookies.set(name, value, { httpOnly: true, sameSite: 'lax' });
  if (hadPinnedOrders) response.cookies.delete(PINNED_ORDERS_COOKIE);
  return response;
}

export const config = { matcher: '/((?!api|_next|icon).*)' };
