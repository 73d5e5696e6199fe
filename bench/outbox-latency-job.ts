// Prints the times from the end of a once.run callback to the start of its message's handler, in the same process.
import { setTimeout as delay } from 'node:timers/promises';
import { createOnce, createWorker } from 'orderonce';
import { createClient } from './client';
import { reportJob } from './report-job';

const [url, count] = process.argv.slice(2) as [string, string];

reportJob(async () => {
  const once = createOnce({ prisma: createClient(url, { size: 10 }) });
  let handlerStart = Promise.withResolvers<number>();
  const worker = createWorker({ once, handlers: { email: () => handlerStart.resolve(performance.now()) } });
  worker.start();
  const latencies: number[] = [];
  while (latencies.length < Number(count)) {
    // The worker becomes idle again.
    await delay(20);
    handlerStart = Promise.withResolvers();
    let enqueuedAt = 0;
    await once.run({ operation: 'notify', input: null }, ({ enqueue }) => {
      enqueue('email', null);
      enqueuedAt = performance.now();
    });
    latencies.push((await handlerStart.promise) - enqueuedAt);
  }
  await worker.stop();
  return latencies;
});
