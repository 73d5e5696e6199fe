import { DBOS } from '@dbos-inc/dbos-sdk';
import type { Basket, Contender } from '../workload';
import { createDataSource, launchDbos } from './dbos';

/** The steps of workflow.ts, as DBOS's transactions and step. */
export async function start(url: string): Promise<Contender> {
  const source = createDataSource(url);
  const addAccount = source.registerTransaction(
    (name: string) => source.client.account.create({ data: { name } }),
    { name: 'account' },
  );
  const callProvider = DBOS.registerStep(async (email: string) => email, { name: 'provider' });
  const addNote = source.registerTransaction(
    (accountId: number, text: string) => source.client.note.create({ data: { accountId, text } }),
    { name: 'note' },
  );
  const signUp = DBOS.registerWorkflow(
    async (customer: Basket['customer']) => {
      const account = await addAccount(DBOS.workflowID!);
      const text = await callProvider(customer.email);
      await addNote(account.id, text);
      return { accountId: account.id, text };
    },
    { name: 'signUp' },
  );
  await launchDbos(url);
  return { execute: ({ customer }, requestId) => DBOS.withNextWorkflowID(requestId, () => signUp(customer)) };
}
