import { FakeStripe, createStripeClient } from '../payments/fake-stripe';
import type { PrismaClient } from '../support/create-client';

export const HOUR_MS = 3_600_000;
export const EMPTY_REPORT = { finished: 0, failed: 0, dead: 0, hasMore: false };
export const OUTCOME_UNKNOWN = { code: 'outcome_unknown' };

/** Starts a fake provider for each test. */
export function useStripe() {
  const current = {} as { fakeStripe: FakeStripe; stripe: ReturnType<typeof createStripeClient> };
  beforeEach(async () => {
    current.fakeStripe = await new FakeStripe().start();
    current.stripe = createStripeClient(current.fakeStripe.port);
  });
  afterEach(() => current.fakeStripe.stop());
  return current;
}

/** Simulates `elapsedMs` of elapsed time by subtracting it from the timestamps of workflows and their steps. */
export async function ageWorkflows(prisma: PrismaClient, elapsedMs: number, where = {}) {
  const moveBack = (time: Date) => new Date(+time - elapsedMs);
  for (const { id, createdAt, availableAt, callWindowStartedAt } of await prisma.onceWorkflow.findMany({
    where,
  })) {
    await prisma.onceWorkflow.updateMany({
      where: { id },
      data: {
        createdAt: moveBack(createdAt),
        availableAt: moveBack(availableAt),
        callWindowStartedAt: moveBack(callWindowStartedAt),
      },
    });
    for (const { name, startedAt } of await prisma.onceWorkflowStep.findMany({ where: { workflowId: id } })) {
      const data = { startedAt: startedAt && moveBack(startedAt) };
      await prisma.onceWorkflowStep.updateMany({ where: { workflowId: id, name }, data });
    }
  }
}

/** Asserts that `sku` has one placed order, paid by one charge. Returns the workflow's expected result. */
export async function expectPaidOnce(prisma: PrismaClient, fakeStripe: FakeStripe, sku: string) {
  const lines = await prisma.orderLine.findMany({ where: { sku }, include: { order: true } });
  expect(lines).toMatchObject([{ order: { status: 'placed' } }]);
  const [{ orderId, order }] = lines;
  const charges = fakeStripe.charges.filter((charge) => charge.orderId === orderId);
  expect(charges).toMatchObject([{ amount: Number(order.totalMinor) }]);
  const result = { orderId, paymentId: charges[0].id };
  const where = { requestId: order.requestId, scope: order.scope };
  expect(await prisma.outboxMessage.findMany({ where })).toMatchObject([{ topic: 'receipt' }]);
  expect(await prisma.idempotencyRecord.findMany({ where })).toMatchObject([
    { state: 'answered', applied: true, outcome: JSON.stringify(result) },
  ]);
  return result;
}

export const rejectWithError = () => Promise.reject(new Error('Boom'));

/** Returns the newest workflow named `name`, with its steps. */
export async function findWorkflow(once, name: string) {
  const { items } = await once.listWorkflows({ name, limit: 1 });
  return once.getWorkflow(items[0].id);
}
