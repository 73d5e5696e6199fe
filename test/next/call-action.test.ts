import { callAction } from '../../src/next/call-action';
import { createFormState } from '../../src/client/form-state';

test('an action that returns undefined twice is reported as a new deploy', async () => {
  expect(await callAction(jest.fn(), { data: new FormData(), timeoutMs: 1000 })).toBe('deployed');
});

test('an action that returns undefined once, as for a cross-origin redirect in Next.js 15.0, is unknown', async () => {
  const action = jest
    .fn()
    .mockResolvedValueOnce(undefined)
    .mockResolvedValue(createFormState({ status: 'idle' }));
  const data = new FormData();
  data.set('requestId', 'id');
  expect(await callAction(action, { data, timeoutMs: 1000 })).toMatchObject({ status: 'unknown' });
  expect(action.mock.calls.map(([, sent]) => sent.get('requestId'))).toEqual(['id', null]);
});

test('an action that never responds times out', async () => {
  await expect(
    callAction(() => new Promise(() => {}), { data: new FormData(), timeoutMs: 20 }),
  ).rejects.toMatchObject({
    name: 'TimeoutError',
  });
});
