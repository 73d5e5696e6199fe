import { hash, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { parseOrThrow } from '../core/validation';
import { runUntilIdleOptions, type RunUntilIdleOptions, type Worker } from '../worker/worker';

export interface CronHandlerOptions extends RunUntilIdleOptions {
  /** A request must send `Authorization: Bearer <secret>`. If it is undefined or empty, every request is refused. */
  secret: string | undefined;
}

// A missing secret is not an error here, since `next build` evaluates a route without the runtime's environment.
const cronOptions = runUntilIdleOptions.extend({
  worker: z.custom<Worker>(
    (worker) => typeof Object(worker).runUntilIdle === 'function',
    'must be what createWorker returned',
  ),
  secret: z.string().trim().optional(),
});

const HEADERS = { 'Cache-Control': 'no-store' };

/**
 * A route handler that calls `worker.runUntilIdle`, and responds with its report.
 *
 * @example
 * export const GET = createCronHandler(worker, { secret: process.env.CRON_SECRET });
 */
export function createCronHandler(
  worker: Pick<Worker, 'runUntilIdle'>,
  options: CronHandlerOptions,
): (request: Request) => Promise<Response> {
  const { secret, timeoutMs } = parseOrThrow(cronOptions, { ...options, worker });
  return async (request) => {
    if (!secret) console.error('orderonce: createCronHandler refused a request because `secret` is not set.');
    const token = /^Bearer +(.*)$/i.exec(request.headers.get('Authorization') ?? '')?.[1];
    if (!secret || token === undefined || !isEqualInConstantTime(token, secret))
      return new Response('Unauthorized', {
        status: 401,
        headers: { ...HEADERS, 'WWW-Authenticate': 'Bearer' },
      });
    return worker.runUntilIdle({ timeoutMs }).then(
      (report) => Response.json(report, { headers: HEADERS }),
      () =>
        new Response('A task of the worker failed. Its error was passed to onError.', {
          status: 500,
          headers: HEADERS,
        }),
    );
  };
}

/** Compares digests, which have the same length whatever the inputs. */
const isEqualInConstantTime = (a: string, b: string): boolean =>
  timingSafeEqual(hash('sha256', a, 'buffer'), hash('sha256', b, 'buffer'));
