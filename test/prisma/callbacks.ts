import { randomUUID } from 'node:crypto';
import { getValue } from '../shop/catalogue';

const REFUSAL = { code: 'sold_out', message: 'Sold out.' };

export const createRequest = (options = {}) => ({ operation: 'write', input: null, ...options });

export const commitWork = async (once, work, options?) =>
  void getValue(await once.run(createRequest(options), async (context) => void (await work(context))));

export async function refuseAfter(once, work) {
  const outcome = await once.run(
    createRequest(),
    async (context) => (await work(context), context.refuse(REFUSAL)),
  );
  expect(outcome).toMatchObject({ ok: false, error: REFUSAL });
}

/** Writes accounts whose names no other test uses, and lists their labels over another connection. */
export function useAccounts(db) {
  let prefix;
  beforeEach(() => void (prefix = `${randomUUID()} `));
  return {
    getName: (label) => prefix + label,
    writeAccount: (client, label) => client.account.create({ data: { name: prefix + label } }),
    listLabels: async (client = db.prisma) =>
      (await client.account.findMany({ where: { name: { startsWith: prefix } } }))
        .map(({ name }) => name.slice(prefix.length))
        .sort(),
  };
}
