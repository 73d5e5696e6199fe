// Prints the latency in ms of the first call on a client that has not connected yet.
import { createShop } from 'orderonce';
import { createClient } from './client';
import { reportJob } from './report-job';
import { createBasket, formatSku } from './workload';

const [name, url] = process.argv.slice(2) as [string, string];
const prisma = createClient(url);

reportJob(async () => {
  const startedAt = performance.now();
  if (name === 'query') await prisma.product.findUniqueOrThrow({ where: { sku: formatSku(0) } });
  else if (!(await createShop({ prisma, provider: 'postgresql' }).placeOrder(createBasket())).ok)
    throw new Error('placeOrder was refused.');
  return performance.now() - startedAt;
});
