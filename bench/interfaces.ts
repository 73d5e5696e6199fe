import { randomUUID } from 'node:crypto';
import type { Line, Outcome } from 'orderonce';
import { routeHandler, type ScopedRequest } from 'orderonce/http';
import { formAction } from 'orderonce/next';
import { z } from 'zod';
import { getMedian } from './statistics';

const WARM_UP_ROUNDS = 5;

export type Run = (lines: Line[], request: ScopedRequest) => Promise<Outcome<any, any>>;

/**
 * Returns the median latency in ms of `run` through the library, the HTTP helper and a server action.
 * It excludes the construction of the request, and uses no network.
 */
export async function timeInterfaces(run: Run, lines: Line[], roundCount: number): Promise<number[]> {
  const getScope = (): string => 'bench';
  const route = routeHandler({
    schema: z.array(z.object({ sku: z.string(), quantity: z.number() })),
    scope: getScope,
    run,
  });
  const schema = z
    .record(z.string(), z.coerce.number())
    .transform((fields) => Object.entries(fields).map(([sku, quantity]) => ({ sku, quantity })));
  const action = formAction({ schema, scope: getScope, run });

  // Each builds a request and returns a function that sends it and resolves to whether it succeeded.
  const preparers: ((requestId: string) => () => Promise<boolean>)[] = [
    (requestId) => async () => (await run(lines, { requestId, scope: getScope() })).ok,
    (requestId) => {
      const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': requestId };
      const request = new Request('http://localhost/', {
        method: 'POST',
        headers,
        body: JSON.stringify(lines),
      });
      return async () => (await route(request)).status === 201;
    },
    (requestId) => {
      const data = new FormData();
      data.append('requestId', requestId);
      for (const { sku, quantity } of lines) data.append(sku, String(quantity));
      return async () => (await action(null, data)).status === 'done';
    },
  ];

  const samples = preparers.map((): number[] => []);
  // Interleaved, so that machine load and table growth affect all three equally.
  for (let round = -WARM_UP_ROUNDS; round < roundCount; round++) {
    for (const [index, prepare] of preparers.entries()) {
      const send = prepare(randomUUID());
      const startedAt = performance.now();
      if (!(await send())) throw new Error(`A request of ${lines.length} lines failed.`);
      if (round >= 0) samples[index]!.push(performance.now() - startedAt);
    }
  }
  return samples.map(getMedian);
}
