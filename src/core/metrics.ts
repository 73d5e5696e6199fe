import { createNoopMeter, metrics, type Meter, type MeterProvider } from '@opentelemetry/api';

type Instruments = ReturnType<typeof createInstruments>;

const instrumentsByProvider = new WeakMap<MeterProvider, Instruments | undefined>();

/**
 * Undefined unless an OpenTelemetry SDK is registered. It is looked up at each use, because an instrument
 * that is created before the SDK is registered stays a no-op.
 */
export function getInstruments(): Instruments | undefined {
  return instrumentsByProvider.getOrInsertComputed(metrics.getMeterProvider(), (provider) => {
    const meter = provider.getMeter('orderonce');
    return meter === createNoopMeter() ? undefined : createInstruments(meter);
  });
}

const createInstruments = (meter: Meter) => ({
  calls: meter.createCounter('orderonce.calls', { unit: '{call}', description: 'Calls that have ended.' }),
  callDuration: meter.createHistogram('orderonce.call.duration', {
    unit: 's',
    description: 'The duration of a call, retries included.',
    advice: { explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30] },
  }),
  retries: meter.createCounter('orderonce.retries', {
    unit: '{retry}',
    description: 'Attempts that were repeated after a transient database fault.',
  }),
  deliveries: meter.createCounter('orderonce.deliveries', {
    unit: '{attempt}',
    description: 'Attempts to deliver an outbox message.',
  }),
  backlogSize: meter.createGauge('orderonce.backlog.size', {
    unit: '{item}',
    description: 'Messages, workflows or holds that are due and not leased.',
  }),
  backlogAge: meter.createGauge('orderonce.backlog.age', {
    unit: 's',
    description: 'The time since the oldest of them became due.',
  }),
  deadLetters: meter.createGauge('orderonce.dead_letters', {
    unit: '{item}',
    description: 'Messages or workflows that are no longer retried.',
  }),
});
