// The parent's part in the checkouts that pay by card, which are workflows: their provider, and their checks.
import { setTimeout as delay } from 'node:timers/promises';
import { FakeStripe } from '../payments/fake-stripe';
import { getProvider, runSql } from '../support/create-database';
import { getRequestKey, type History, type Request } from './history';
import type { Effect } from './model';
import type { Random } from './random';

/** A provider that loses some replies. It also makes workflows due immediately, so that `resume` races with callers. */
export async function startProvider(random: Random, url: () => string, schema?: string) {
  const fakeStripe = await new FakeStripe().start();
  fakeStripe.minimumAmount = 0;
  fakeStripe.shouldDropResponse = () => random.nextBoolean(10);
  fakeStripe.onExecute = () => delay(random.nextInteger(0, 20));
  const runScripts = (...scripts: string[]): Promise<unknown> => {
    const qualified = scripts.map((sql) => sql.replace(/(?<=UPDATE |FROM )/, schema ? `"${schema}".` : ''));
    const isMysql = getProvider(url()) === 'mysql';
    return runSql(url(), ...qualified.map((sql) => (isMysql ? sql.replaceAll('"', '`') : sql)));
  };
  // An execution that is still in flight must not count as a crash.
  const makeDue = `UPDATE "OnceWorkflow" SET "availableAt" = '2000-01-01', "reportedAttempts" = attempts WHERE state = 'running'`;
  let pendingUpdate: Promise<unknown> | undefined;
  const timer = setInterval(() => {
    pendingUpdate ??= runScripts(makeDue)
      .catch(() => {})
      .finally(() => (pendingUpdate = undefined));
  }, 2000);
  return {
    port: fakeStripe.port,
    charges: fakeStripe.charges,
    /** Deletes a top-up's rows, as a restore or an asynchronous failover would. Returns false if that failed. */
    restore: (requestId: string): Promise<boolean> =>
      runScripts(
        'BEGIN',
        ...['OnceWorkflow', 'IdempotencyRecord'].map(
          (table) => `DELETE FROM "${table}" WHERE "requestId" = '${requestId}'`,
        ),
        'COMMIT',
      ).then(
        () => true,
        () => false,
      ),
    stop: () => (clearInterval(timer), fakeStripe.stop()),
  };
}

/** A declined workflow is a refusal, but it has placed an order and cancelled it. */
export function listDeclinedEffects(requests: Request[]): Effect[] {
  return requests.flatMap((request) => {
    const response = request.responses.find(
      ({ variant, outcome }) => variant !== undefined && outcome.error?.release,
    );
    if (!response) return [];
    const key = getRequestKey(request);
    const { order, release } = response.outcome.error;
    return [
      { name: 'placeOrder', key, input: request.inputs[response.variant!], value: order },
      { name: 'cancelOrder', key, input: { orderId: order.id }, value: release },
    ];
  });
}

/** The charges that the provider made, and one for each order or top-up that a workflow reported as paid. */
export function listChargesAndPayments(
  { charges, topUps }: History,
  effects: Effect[],
): [string[], string[]] {
  const paid = effects.filter(({ name, input }) => name === 'checkout' && input.byCard);
  return [
    charges.map(({ id, orderId, amount }) => `${id} ${orderId} ${amount}`),
    [
      ...paid.map(({ value: { paymentId, order } }) => `${paymentId} ${order.id} ${order.totalMinor}`),
      ...topUps.map(({ requestId, paymentIds }) => `${[...new Set(paymentIds)]} ${requestId} 100`),
    ],
  ];
}
