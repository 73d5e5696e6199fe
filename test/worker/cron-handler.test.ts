import { createCronHandler } from '../../src/http';
import { EMPTY_REPORT, useOutbox } from './support';

const outbox = useOutbox();
const createRequest = (authorization?: string) =>
  new Request('http://shop.test/api/cron', { headers: authorization === undefined ? {} : { authorization } });

test('only a request with the secret runs the worker, and a missing secret refuses every request', async () => {
  using logError = jest.spyOn(console, 'error').mockImplementation(() => {});
  await outbox.enqueue('email');
  const worker = outbox.createWorker({ handlers: { email() {} } });
  const refusedCases = [
    ...[undefined, '', 'secret', 'Bearer', 'Bearer secre', 'Bearer secret2'].map((header) => [
      'secret',
      header,
    ]),
    ...[undefined, '', ' '].flatMap((secret) =>
      ['Bearer undefined', 'Bearer ', undefined].map((header) => [secret, header]),
    ),
  ];
  for (const [secret, header] of refusedCases)
    expect((await createCronHandler(worker, { secret })(createRequest(header))).status).toBe(401);
  expect([await outbox.countMessages({ attempts: 0 }), logError.mock.calls.length]).toEqual([1, 9]);

  const response = await createCronHandler(worker, { secret: 'secret' })(createRequest('Bearer secret'));
  expect([response.status, await response.json()]).toEqual([200, { ...EMPTY_REPORT, delivered: 1 }]);
});

test('a failed task responds with 500 without its error, after the other tasks have finished', async () => {
  await outbox.enqueue('email');
  const error = new Error('db.internal refused the login');
  const onError = jest.fn();
  const aroundMaintenance = () => Promise.reject(error);
  const worker = outbox.createWorker({
    handlers: { email() {} },
    retentionMs: 1,
    aroundMaintenance,
    onError,
  });
  const response = await createCronHandler(worker, { secret: 'secret' })(createRequest('Bearer secret'));

  expect([response.status, await response.text()]).toEqual([500, expect.not.stringContaining('db.internal')]);
  expect(onError.mock.calls).toEqual([[error, { source: 'prune' }]]);
  expect(await outbox.countMessages({ state: 'delivered' })).toBe(1);
});
