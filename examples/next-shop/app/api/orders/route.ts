import { routeHandler } from 'orderonce/http';
import { z } from 'zod';
import { buyerSchema, checkoutWorkflow } from '@/lib/checkout';
import { runWithDemoFaults } from '@/lib/demo';
import { getCustomerId } from '@/lib/session';

export const POST = routeHandler({
  schema: buyerSchema.extend({ lines: z.array(z.object({ sku: z.string(), quantity: z.number() })) }),
  scope: getCustomerId,
  run: (order, request) => runWithDemoFaults(request, () => checkoutWorkflow().run(order, request)),
  location: (order) => `/api/orders/${order.id}`,
});
