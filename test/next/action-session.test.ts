import { createFormState, SIGNED_OUT_SCOPE } from '../../src/client/form-state';
import { INITIAL_REQUEST } from '../../src/client/state-machine';
import { loadRequest, saveRequest } from '../../src/client/storage';
import { ActionSession } from '../../src/next/action-session';

const storedItems = new Map<string, string>();
Object.assign(globalThis, {
  sessionStorage: { getItem: storedItems.get.bind(storedItems), setItem: storedItems.set.bind(storedItems) },
});
beforeEach(() => storedItems.clear());

function startSession(action, onChange = (_request) => {}) {
  const session = new ActionSession('form', onChange);
  session.start(action);
  return session;
}

const submit = (session, action, submission = {}) =>
  session.submit(action, { data: new FormData(), values: {}, ...submission }, { timeoutMs: 30_000 });

const flushMicrotasks = () => new Promise(setImmediate);

test.each([
  ['ana', 1],
  ['ben', 2],
])(
  "after ana's request is in doubt and she signs out, a sign-in as %s in another tab uses %i request ids",
  async (nextScope, idCount) => {
    let [scopeHash, status]: any[] = ['ana', 'unknown'];
    const ids = new Set();
    async function action(_, data) {
      const requestId = data.get('requestId');
      if (scopeHash === SIGNED_OUT_SCOPE || !requestId)
        return createFormState({ status: 'signed_out', scopeHash });
      ids.add(requestId);
      return createFormState({ status, scopeHash, requestId });
    }

    await submit(startSession(action), action);
    scopeHash = SIGNED_OUT_SCOPE;
    const session = startSession(action);
    await submit(session, action);
    [scopeHash, status] = [nextScope, 'done'];
    await submit(session, action);
    expect(ids.size).toBe(idCount);
  },
);

test.each([
  ['immediately', 1_000, { name: 'Ana' }],
  ['a minute later', 60_000, {}],
])(
  'after a deploy, a form that opens %s restores its id, and restores values only for their sender',
  async (_, delayMs, values) => {
    Object.assign(globalThis, { location: { reload() {} } });
    const now = jest.spyOn(Date, 'now').mockReturnValue(1e12);
    const oldSession = startSession(jest.fn());
    await submit(oldSession, jest.fn(), { values: { name: 'Ana' } });
    expect(oldSession.request.phase).toBe('reloading');

    now.mockReturnValue(1e12 + delayMs);
    const action = async () => createFormState({ status: 'idle', scopeHash: 'anyone' });
    const request: any = await new Promise((resolve) => startSession(action, resolve));
    now.mockRestore();
    expect([request.requestId, request.values]).toEqual([oldSession.request.requestId, values]);
  },
);

test('an edit while the saved request is loading does not overwrite an id that is in doubt', async () => {
  saveRequest('form', undefined, { ...INITIAL_REQUEST, phase: 'in_doubt', requestId: 'id' });
  const action = async () => createFormState({ status: 'idle', scopeHash: 'ana' });
  startSession(action).edit(action, { name: 'Ana' });
  await flushMicrotasks();
  expect(loadRequest('form', 'ana')).toMatchObject({
    phase: 'in_doubt',
    requestId: 'id',
    values: { name: 'Ana' },
  });
});

test('an edit is saved only for its account, even if the page is left before the scope is known', async () => {
  const action = async () => createFormState({ status: 'idle', scopeHash: 'ana' });
  const session = startSession(action);
  session.edit(action, { name: 'Ana' });
  session.end();
  await flushMicrotasks();
  expect([loadRequest('form', 'ana').values, loadRequest('form', 'ben').values]).toEqual([
    { name: 'Ana' },
    {},
  ]);
});

test('concurrent submits make one call, and only one with the same input gets its result', async () => {
  const action = jest.fn(async () => createFormState({ status: 'done', value: 1, replayed: false }));
  const session = startSession(action);
  const states = await Promise.all([1n, 1n, 2n].map((input) => submit(session, action, { input })));
  expect(states.map(({ status }) => status)).toEqual(['done', 'done', 'pending']);
  expect(action).toHaveBeenCalledTimes(1);
});
