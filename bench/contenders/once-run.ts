import { createOnce } from 'orderonce';
import { createClient } from '../client';
import { getProvider } from '../../test/support/create-database';
import { POOL_SIZE, type Contender } from '../workload';

/** Inserts one application row: the smallest callback, and so the worst case for overhead. */
export function start(url: string): Contender {
  const once = createOnce({ prisma: createClient(url, { size: POOL_SIZE }), provider: getProvider(url) });
  return {
    execute: ({ customer }, requestId) =>
      once.run({ operation: 'signUp', input: customer, requestId }, ({ tx }) =>
        tx.account.create({ data: { name: requestId } }),
      ),
  };
}
