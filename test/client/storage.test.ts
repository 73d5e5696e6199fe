import { INITIAL_REQUEST, type TrackedRequest } from '../../src/client/state-machine';
import { SIGNED_OUT_SCOPE } from '../../src/client/form-state';
import { loadRequest, saveRequest } from '../../src/client/storage';

const storedItems = new Map<string, string>();
Object.assign(globalThis, {
  sessionStorage: { getItem: storedItems.get.bind(storedItems), setItem: storedItems.set.bind(storedItems) },
});
beforeEach(() => storedItems.clear());

const inDoubtRequest: TrackedRequest = {
  ...INITIAL_REQUEST,
  phase: 'in_doubt',
  requestId: 'id',
  values: { name: 'Ana' },
};

test("an account loads its own saved request, and never another account's", () => {
  saveRequest('form', 'ana', inDoubtRequest);
  expect([loadRequest('form', 'ben'), loadRequest('form', SIGNED_OUT_SCOPE)]).toEqual([
    INITIAL_REQUEST,
    INITIAL_REQUEST,
  ]);
  saveRequest('form', 'ben', { ...INITIAL_REQUEST, requestId: 'other' });
  expect(loadRequest('form', 'ana')).toEqual(inDoubtRequest);
});

test.each([
  [undefined, 'ana'],
  ['ana', undefined],
])('a request saved by %s and loaded by %s has its id and no values', (savingScope, loadingScope) => {
  saveRequest('form', savingScope, inDoubtRequest);
  expect(loadRequest('form', loadingScope)).toEqual({ ...inDoubtRequest, values: {} });
});

test('values entered while signed out are loaded only by the first account that signs in', () => {
  saveRequest('form', SIGNED_OUT_SCOPE, inDoubtRequest);
  saveRequest('form', 'ana', loadRequest('form', 'ana'));
  expect([loadRequest('form', 'ana'), loadRequest('form', 'ben')]).toEqual([inDoubtRequest, INITIAL_REQUEST]);
});

test('a result is never saved', () => {
  saveRequest('form', 'ana', {
    ...inDoubtRequest,
    result: { status: 'unknown', message: 'secret', values: {}, errors: {} },
  });
  expect([...storedItems.values()].join()).not.toContain('secret');
});

test('a request that 0.2.0 left in doubt keeps its id', () => {
  storedItems.set(
    'orderonce:v1:form',
    '{"unnamed":{"phase":"in_doubt","requestId":"id","values":{},"spent":[]}}',
  );
  expect(loadRequest('form', 'ana')).toMatchObject({ phase: 'in_doubt', requestId: 'id' });
});

test.each(['{', 'null', '7', '{"ana":null}', '{"ana":{"phase":"other"}}'])(
  'the entry %s is ignored',
  (json) => {
    storedItems.set('orderonce:v1:form', json);
    expect([loadRequest('form', 'ana'), loadRequest('form')]).toEqual([INITIAL_REQUEST, INITIAL_REQUEST]);
  },
);
