import { createOnce } from 'orderonce';
import { createClient } from '../client';
import { getProvider } from '../../test/support/create-database';
import { POOL_SIZE, type Basket, type Contender } from '../workload';

/** Write, call, write. The call does nothing, so that only the workflow's overhead is measured. */
export function start(url: string): Contender {
  const once = createOnce({ prisma: createClient(url, { size: POOL_SIZE }), provider: getProvider(url) });
  const signUp = once.workflow('signUp', async (customer: Basket['customer'], step) => {
    const account = await step.write('account', ({ tx }) =>
      tx.account.create({ data: { name: step.requestId } }),
    );
    if (!account.ok) return step.refuse(account.error);
    const text = await step.call('provider', async () => customer.email);
    await step.write('note', ({ tx }) => tx.note.create({ data: { accountId: account.value.id, text } }));
    return { accountId: account.value.id, text };
  });
  return { execute: ({ customer }, requestId) => signUp.run(customer, { requestId }) };
}
