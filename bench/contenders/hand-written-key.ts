import { createClient } from '../client';
import { hashInput, POOL_SIZE, type Contender } from '../workload';
import { LONG_TIMEOUT_OPTIONS } from './textbook';

/** The work of once-run.ts in a bare transaction, with a single insert for its key and result. */
export function start(url: string): Contender {
  const prisma = createClient(url, { size: POOL_SIZE, plain: true });
  return {
    execute: ({ customer }, requestId) =>
      prisma.$transaction(async (tx) => {
        const account = await tx.account.create({ data: { name: requestId } });
        const completion = {
          state: 'answered',
          applied: true,
          outcome: JSON.stringify(account),
          createdAt: new Date(),
        };
        const data = {
          requestId,
          operation: 'signUp',
          scope: '',
          requestHash: hashInput(customer),
          ...completion,
        };
        await tx.idempotencyRecord.create({ data, select: { requestId: true } });
        return account;
      }, LONG_TIMEOUT_OPTIONS),
  };
}
