// The tx of a client without extensions is not built by Prisma, and must behave as if it were.
import { useDatabase } from '../support/database';
import { commitWork, refuseAfter, useAccounts } from './callbacks';

const db = useDatabase();
const { writeAccount, listLabels } = useAccounts(db);

test.each<[string, (tx: any) => unknown]>([
  ['an operation', (tx) => writeAccount(tx, 'a')],
  ['catch', (tx) => writeAccount(tx, 'a').catch((error) => Promise.reject(error))],
  ['finally', (tx) => writeAccount(tx, 'a').finally(() => {})],
  ['a relation of the fluent API', (tx) => writeAccount(tx, 'a').notes()],
  ['a spread copy', (tx) => writeAccount({ account: { ...{ ...tx }.account } }, 'a')],
  ["a model's $parent", (tx) => writeAccount(tx.note.$parent, 'a')],
  ['a nested $transaction', (tx) => tx.$transaction([writeAccount(tx, 'a')])],
])('%s of tx rolls back with the request, whatever the async context', async (_, write) => {
  const once = db.once();
  await refuseAfter(once, async ({ tx }) => {
    await once.runOutside(() => write(tx));
    expect(await listLabels(tx)).toEqual(['a']);
  });
  expect(await listLabels()).toEqual([]);
});

test("the tx of an earlier request is rejected, and does not join a later request's transaction", async () => {
  const once = db.once();
  let account;
  await commitWork(once, ({ tx }) => void (account = tx.account));
  await commitWork(once, () =>
    expect(writeAccount({ account }, 'a')).rejects.toThrow('This transaction has ended'),
  );
  expect(await listLabels()).toEqual([]);
});

test('a method that one request replaces stays replaced in that request alone', async () => {
  const once = db.once();
  await commitWork(once, async ({ tx }) => {
    tx.account.create = async () => 'replaced';
    expect(await writeAccount(tx, 'a')).toBe('replaced');
  });
  await commitWork(once, ({ tx }) => writeAccount(tx, 'b'));
  expect(await listLabels()).toEqual(['b']);
});

test('a spy on a method records its calls, which roll back with the request', async () => {
  await refuseAfter(db.once(), async ({ tx }) => {
    jest.spyOn(tx.account, 'create');
    await writeAccount(tx, 'a');
    expect(tx.account.create).toHaveBeenCalledTimes(1);
    expect(await listLabels(tx)).toEqual(['a']);
  });
  expect(await listLabels()).toEqual([]);
});

test('a property that is assigned to tx can be found and spread', () =>
  commitWork(db.once(), ({ tx }) => {
    tx.tenant = 1;
    expect(['tenant' in tx, { ...tx }.tenant]).toEqual([true, 1]);
  }));

test.each([
  ['assigns', (tx, value) => (tx.account = value)],
  ['defines', (tx, value) => Object.defineProperty(tx, 'account', { value, configurable: true })],
])('a model that one request %s is replaced in that request alone', async (_, replaceModel) => {
  const once = db.once();
  await commitWork(once, async ({ tx }) => {
    replaceModel(tx, { create: async () => 'replaced' });
    expect(await writeAccount(tx, 'a')).toBe('replaced');
  });
  await commitWork(once, ({ tx }) => writeAccount(tx, 'b'));
  expect(await listLabels()).toEqual(['b']);
});

test("tx has the members of Prisma's own", async () => {
  const prisma = db.connect();
  const describeMembers = (tx) => ({
    keys: Object.keys(tx).sort(),
    modelKeys: Object.keys(tx.account).sort(),
    field: tx.account.fields.name.name,
    connect: tx.$connect,
    isStable: tx.account === tx.account,
  });
  const once = db.once({ prisma });
  const expected = await prisma.$transaction(async (tx) => describeMembers(tx), { maxWait: 30_000 });
  await commitWork(once, ({ tx }) => expect(describeMembers(tx)).toEqual(expected));
});

test("an error shows the application's call site", async () => {
  const request = commitWork(db.once(), ({ tx }) => tx.account.create({ data: { unknownField: 1 } }));
  await expect(request).rejects.toThrow(__filename);
});
