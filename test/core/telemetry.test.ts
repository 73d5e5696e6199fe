import { trace } from '@opentelemetry/api';
import { TracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace';
import {
  getOutcomeCode,
  createEventRecorder,
  createOrderInput,
  createStockedProduct,
} from '../shop/catalogue';
import { proxyTest, useDatabase } from '../support/database';

const db = useDatabase();
const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(
  new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] }),
);

proxyTest(
  'the hook and the spans report attempts, retries, replays, mismatches and give-ups, without customer data',
  async () => {
    const [proxy, sku] = [await db.proxy(), await createStockedProduct(db.shop(), 5)];
    const { events, onEvent } = createEventRecorder();
    const shop = db.shop({ prisma: db.connect({ url: proxy.url }), onEvent });
    const options = { requestId: 'r1', scope: 'secret-scope' };
    exporter.reset();

    proxy.dropNextCommitReply();
    await shop.placeOrder(createOrderInput(sku), options);
    await shop.placeOrder(createOrderInput(sku, 2), options);
    await shop.placeOrder(createOrderInput(sku), { ...options, signal: AbortSignal.abort() }).catch(() => {});
    await shop.once
      .run({ operation: 'greet', input: 'Ana' }, () => Promise.reject(new Error('ana@example.com')))
      .catch(() => {});
    await shop.getStock(sku);

    const order = { operation: 'shop.placeOrder', requestId: 'r1', durationMs: expect.any(Number) };
    expect(proxy.fired).toBe(true);
    expect(events).toMatchObject([
      { ...order, type: 'attempt', attempt: 1 },
      { ...order, type: 'retry', reason: 'connection', delayMs: expect.any(Number) },
      { ...order, type: 'attempt', attempt: 2 },
      { ...order, type: 'replay' },
      { type: 'attempt' },
      { type: 'mismatch' },
      { type: 'give_up', reason: 'aborted', attempt: 0 },
      { type: 'attempt' },
      { type: 'give_up', reason: 'error', operation: 'greet' },
      { type: 'attempt' },
      { type: 'done', operation: 'shop.getStock' },
    ]);
    const spans = exporter.getFinishedSpans().map(({ name, attributes, events: spanEvents, status }) => ({
      name,
      attributes,
      spanEvents,
      status,
    }));
    expect(spans.map((span) => span.attributes['orderonce.ending'])).toEqual([
      'replay',
      'mismatch',
      'give_up',
      'give_up',
      'done',
    ]);
    expect(spans[0]).toMatchObject({
      name: 'orderonce shop.placeOrder',
      attributes: { 'orderonce.request_id': 'r1', 'orderonce.attempts': 2 },
    });
    expect(JSON.stringify([events, spans])).not.toMatch(new RegExp(`Ana|ana@|secret-scope|${sku}`));
  },
);

test.each([
  ['throws', () => JSON.parse('{')],
  ['rejects', () => Promise.reject(new Error('The log is full'))],
])('a hook that %s changes no outcome', async (_, onEvent) => {
  const shop = db.shop({ onEvent });
  expect(getOutcomeCode(await shop.placeOrder(createOrderInput(await createStockedProduct(shop, 1))))).toBe(
    'ok',
  );
});

proxyTest('attempts are bounded, and their delays grow with jitter', async () => {
  const proxy = await db.proxy();
  const { events, onEvent } = createEventRecorder();
  const once = db.once({ prisma: db.connect({ url: proxy.url }), onEvent, maxAttempts: 5 });
  const failCommit = () => void proxy.inject({ match: 'COMMIT' });

  await expect(once.run({ operation: 'failing', input: null }, failCommit)).rejects.toMatchObject({
    code: 'outcome_unknown',
    cause: expect.anything(),
  });
  const delays = events.flatMap((event) => (event.type === 'retry' ? [event.delayMs] : []));
  expect(delays.map((delayMs, index) => delayMs >= 8 << index && delayMs <= 16 << index)).toEqual([
    true,
    true,
    true,
    true,
  ]);
  expect(delays).not.toEqual([8, 16, 32, 64]);
  expect(events.at(-1)).toMatchObject({ type: 'give_up', reason: 'attempts', attempt: 5 });
});
