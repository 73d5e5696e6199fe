import { createWorker } from 'orderonce';
import { checkoutWorkflow } from './checkout';
import { refundWorkflow } from './refunds';
import { returnWorkflow } from './returns';
import { backend } from './shop';

const RETENTION_MS = 30 * 24 * 60 * 60 * 1000;

/**
 * Resumes interrupted workflows, releases expired holds and prunes old results.
 * On a serverless host, export `createCronHandler(worker, { secret })` from a route instead of calling `start`.
 */
export function startWorker(): void {
  const worker = createWorker({
    shop: backend().shop,
    workflows: [checkoutWorkflow(), refundWorkflow(), returnWorkflow()],
    retentionMs: RETENTION_MS,
  });
  worker.start();
}
