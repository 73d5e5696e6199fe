import * as fc from 'fast-check';
import {
  createResultEvent,
  INITIAL_REQUEST,
  isOutcomeKnown,
  getFormState,
  applyEvent,
  type TrackedRequest,
  type RequestEvent,
} from '../../src/client/state-machine';
import { createFormState } from '../../src/client/form-state';

const values = { quantity: '2' };
const createSubmit = (overrides = {}): RequestEvent => ({
  type: 'submit',
  values,
  newId: 'new',
  ...overrides,
});
const createResult = (status, overrides = {}, cart?: string) =>
  createResultEvent(createFormState({ status, ...overrides }), cart);
const [returned, reset, cartChanged, obsolete, deployed] = (
  ['returned', 'reset', 'cart_changed', 'obsolete', 'deployed'] as const
).map((type) => ({ type }));
const getStateAfter = (...events: RequestEvent[]) => getFormState(events.reduce(applyEvent, INITIAL_REQUEST));

const edit = { type: 'edit', values: { quantity: '7' } } as const;
const firstSubmit = createSubmit({ newId: 'first' });
const doneEvents = [firstSubmit, createResult('done')];
const unknownEvents = [firstSubmit, createResult('unknown')];
const alreadyDoneEvents = [...unknownEvents, createSubmit(), createResult('already_done')];

test.each([
  ['a second click keeps the id', [firstSubmit, createSubmit()], 'pending', 'first', values],
  ['a form cannot be reset while it is in flight', [firstSubmit, reset], 'pending', 'first', values],
  [
    'a reload while a request is in flight sets the status unknown',
    [firstSubmit, returned],
    'unknown',
    'first',
    values,
  ],
  ['an edit survives leaving the page', [edit, returned], 'idle', undefined, edit.values],
  [
    'an edit in flight or after a success is ignored',
    [firstSubmit, edit, createResult('done'), edit],
    'done',
    'first',
    values,
  ],
  [
    'an edit keeps an id that is in doubt',
    [...unknownEvents, edit, returned],
    'unknown',
    'first',
    edit.values,
  ],
  ['a finished form shows its result', doneEvents, 'done', 'first', values],
  ['returning to a finished form starts a new request', [...doneEvents, returned], 'idle', undefined, {}],
  [
    'returning after a redirect starts a new request',
    [firstSubmit, createResult('redirected'), returned],
    'idle',
    undefined,
    {},
  ],
  [
    'an unchanged cart keeps its request id',
    [createSubmit({ cart: 'a' }), createResult('done', {}, 'a'), returned],
    'idle',
    'new',
    {},
  ],
  ['an order that empties the cart keeps its result', [...doneEvents, cartChanged], 'done', undefined, {}],
  ['a reset clears values that were applied', [...doneEvents, reset], 'idle', undefined, {}],
  ['a reset keeps values that were not applied', [...alreadyDoneEvents, reset], 'idle', undefined, values],
  [
    'returning to the form keeps values that were not applied',
    [...alreadyDoneEvents, returned],
    'idle',
    undefined,
    values,
  ],
  [
    'a refusal replaces the request id, and is cleared when the page is left',
    [firstSubmit, createResult('refused', { requestId: 'next' }), returned],
    'idle',
    'next',
    values,
  ],
  [
    'a changed cart does not clear the unknown status',
    [...unknownEvents, cartChanged, returned],
    'unknown',
    'first',
    values,
  ],
  [
    'an invalid field does not clear the unknown status',
    [...unknownEvents, createSubmit(), createResult('invalid'), cartChanged, returned],
    'unknown',
    'first',
    values,
  ],
  [
    'signing in does not clear the unknown status',
    [...unknownEvents, createSubmit(), createResult('signed_out'), cartChanged, returned],
    'unknown',
    'first',
    values,
  ],
  [
    'a redirect from run clears the unknown status',
    [...unknownEvents, createSubmit(), createResult('redirected'), cartChanged, createSubmit()],
    'pending',
    'new',
    values,
  ],
  ['an obsolete form clears the unknown status', [...unknownEvents, obsolete], 'idle', undefined, {}],
  ['a deploy keeps the id through the reload', [firstSubmit, deployed, returned], 'unknown', 'first', values],
  ["the page's id is used first", [createSubmit({ pageId: 'page' })], 'pending', 'page', values],
  [
    "the page's id is used only once",
    [createSubmit({ pageId: 'page' }), createResult('done'), returned, createSubmit({ pageId: 'page' })],
    'pending',
    'new',
    values,
  ],
])('%s', (_name, events, status, requestId, expectedValues) => {
  const state = getStateAfter(...events);
  expect([state.status, state.requestId, state.values]).toEqual([status, requestId, expectedValues]);
});

test.each([
  [false, 'b'],
  [true, 'a'],
])('a resend with cart b that is done (replayed: %s) records cart %s', (replayed, cart) => {
  const events = [
    createSubmit({ cart: 'a' }),
    createResult('unknown'),
    createSubmit({ cart: 'b' }),
    createResult('done', { replayed }, 'b'),
  ];
  expect(events.reduce(applyEvent, INITIAL_REQUEST).cart).toBe(cart);
});

test('in any event order, an in-doubt request id is kept until a definite result or a reset', () => {
  const definiteResults = ['done', 'already_done', 'redirected', 'refused', 'confirm'].map((status) =>
    createResult(status),
  );
  const otherEvents = [
    ...['unknown', 'invalid', 'signed_out'].map((status) => createResult(status)),
    returned,
    cartChanged,
    deployed,
    edit,
  ];
  const events = fc.oneof(
    fc.uuid().map((newId) => createSubmit({ newId })),
    fc.constantFrom(...definiteResults, ...otherEvents, reset, obsolete),
  );
  fc.assert(
    fc.property(fc.array(events, { maxLength: 40, size: 'max' }), (sequence) => {
      let form: TrackedRequest = INITIAL_REQUEST;
      let inDoubtId: string | undefined;
      for (const event of sequence) {
        const wasSending = getFormState(form).status === 'pending';
        const next = applyEvent(form, event);
        if (wasSending && ['unknown', 'returned', 'deployed'].includes(event.type))
          inDoubtId = form.requestId;
        if (next !== form && [...definiteResults, reset, obsolete].includes(event)) inDoubtId = undefined;
        form = next;
        if (inDoubtId) expect([form.requestId, isOutcomeKnown(form)]).toEqual([inDoubtId, false]);
        if (event === returned) expect(['idle', 'unknown']).toContain(getFormState(form).status);
      }
    }),
    { seed: 18, numRuns: 300 },
  );
});
