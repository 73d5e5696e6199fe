import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import { getCustomerId } from '@/lib/session';
import { backend } from '@/lib/shop';
import { isUnavailableError } from '@/lib/unavailable';

/** The same format as the errors of `routeHandler`. */
function createProblem(status: number, code: string, detail: string, headers = {}): Response {
  return Response.json(
    { title: STATUS_CODES[status], status, detail, code, error: { code, message: detail } },
    { status, headers: { 'Content-Type': 'application/problem+json', ...headers } },
  );
}

export async function GET(
  _request: Request,
  { params }: RouteContext<'/api/orders/[id]'>,
): Promise<Response> {
  const customer = await getCustomerId();
  if (!customer)
    return createProblem(401, 'signed_out', 'Sign in, then send the request again.', {
      'WWW-Authenticate': 'Bearer',
    });
  const id = z.guid().safeParse((await params).id).data;
  try {
    const order = id && (await backend().shop.getOrder(id, { customerId: customer }));
    return order
      ? Response.json(order)
      : createProblem(404, 'order_not_found', 'You have no order with this id.');
  } catch (error) {
    if (!isUnavailableError(error)) throw error;
    return createProblem(503, error.code, 'The shop cannot be reached. Try again in a moment.', {
      'Retry-After': '1',
    });
  }
}
