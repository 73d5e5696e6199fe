import { MATRIX_TIMEOUT_MS, useMatrix } from '../faults/matrix';
import type { Scenario } from '../faults/scenarios';
import { CARD } from '../payments/fake-stripe';
import { proxyTest, useDatabase } from '../support/database';
import { chargeCard } from './checkout';
import { useStripe } from './support';

const matrix = useMatrix({ databases: [useDatabase()], concurrency: 32, shop: { timeoutMs: 12_000 } });
const provider = useStripe();

// The shop's statements have their own fault matrix, so the steps here write single rows.
const checkout: Scenario = async ({ shop, prisma, key }) => {
  const workflow = shop.once.workflow('checkout', async (_, step) => {
    await step.write('order', ({ tx }) => tx.account.createMany({ data: [{ name: key }] }));
    const paymentId = await step.call('pay', ({ idempotencyKey }) =>
      chargeCard(provider.stripe, { id: key, amount: 500 }, CARD, idempotencyKey),
    );
    await step.write('confirm', ({ enqueue }) => enqueue('receipt', paymentId));
    return paymentId;
  });
  const send = () => workflow.run(null, { requestId: key });
  return {
    // One deadline covers all of its transactions, so on a busy machine the caller may have to retry.
    call: () =>
      send().catch((error) =>
        /got no response|overloaded/.test(error.message) ? send() : Promise.reject(error),
      ),
    async verify(outcome) {
      const charges = provider.fakeStripe.charges.filter(({ orderId }) => orderId === key);
      expect(charges).toEqual([expect.objectContaining({ id: outcome.value })]);
      const [where, text] = [{ requestId: key }, JSON.stringify(outcome.value)];
      expect(await prisma.account.count({ where: { name: key } })).toBe(1);
      expect(await prisma.outboxMessage.findMany({ where })).toMatchObject([{ payload: text }]);
      expect(await prisma.idempotencyRecord.findMany({ where })).toMatchObject([
        { state: 'answered', outcome: text },
      ]);
    },
  };
};

proxyTest(
  'a workflow applies each write and its charge once, for every fault at every statement',
  async () => expect(await matrix(checkout)).toEqual([]),
  MATRIX_TIMEOUT_MS,
);
