import { performance } from 'node:perf_hooks';
import { context, SpanStatusCode, trace, type Span } from '@opentelemetry/api';
import type { FaultReason } from './faults';
import { callHook } from './hooks';
import { getInstruments } from './metrics';

export type GiveUpReason = 'timeout' | 'aborted' | 'attempts' | 'overloaded' | 'error';

/** How a call ended when it got a result. `done` is any but a replay or a mismatch. */
export type CompletionType = 'done' | 'replay' | 'mismatch';

export type EventPayload =
  | { type: 'attempt' | CompletionType }
  | { type: 'retry'; reason: FaultReason; delayMs: number }
  | { type: 'give_up'; reason: GiveUpReason };

interface HandlerErrorPayload {
  type: 'handler_error';
  messageId: string;
  topic: string;
  /** The message has become a dead letter. */
  isDead: boolean;
  /** What the outbox handler threw. It is not enumerable, so logging the event does not log it. */
  error: unknown;
}

/** Its enumerable properties hold no input, result, scope or error text, any of which could be customer data. */
export type OrderOnceEvent = (EventPayload | HandlerErrorPayload) & EventContext;

type EventContext = {
  operation: string;
  /** Absent for queries and maintenance. */
  requestId?: string;
  /** Present if the event is about one step of a workflow. */
  step?: string;
  /** Counted from 1. */
  attempt: number;
  /** Since the call began. */
  durationMs: number;
};

export type EventHook = (event: OrderOnceEvent) => unknown;

/** Reports one call's events to its span, the metrics and the application's hook. */
export class CallObserver {
  private readonly startedAt = performance.now();
  private readonly span: Span;

  constructor(
    private readonly call: { operation: string; requestId?: string; step?: string },
    private readonly onEvent: EventHook | undefined,
  ) {
    const attributes = {
      'orderonce.operation': call.operation,
      'orderonce.request_id': call.requestId,
      'orderonce.step': call.step,
    };
    const name = `orderonce ${call.operation}${call.step ? ` ${call.step}` : ''}`;
    this.span = trace.getTracer('orderonce').startSpan(name, { attributes });
  }

  /** Runs `work` so that the spans it starts, such as Prisma's, are children of this call's. */
  runInSpan<Result>(work: () => Result): Result {
    return context.with(trace.setSpan(context.active(), this.span), work);
  }

  report(payload: EventPayload, attempt: number): void {
    if (this.span.isRecording()) annotateSpan(this.span, payload, attempt);
    const { operation, requestId, step } = this.call;
    const durationMs = performance.now() - this.startedAt;
    recordMetrics(operation, payload, durationMs);
    if (!this.onEvent) return;
    callHook(this.onEvent, {
      ...payload,
      operation,
      requestId,
      ...(step && { step }),
      attempt,
      durationMs,
    });
  }
}

function annotateSpan(span: Span, { type, ...details }: EventPayload, attempt: number): void {
  span.addEvent(type, { ...details, attempt });
  if (type === 'attempt' || type === 'retry') return;
  if (type === 'give_up') span.setStatus({ code: SpanStatusCode.ERROR });
  span.setAttributes({ 'orderonce.ending': type, 'orderonce.attempts': attempt }).end();
}

function recordMetrics(operation: string, payload: EventPayload, durationMs: number): void {
  const instruments = payload.type !== 'attempt' && getInstruments();
  if (!instruments) return;
  const attributes = {
    'orderonce.operation': operation,
    ...('reason' in payload && { 'orderonce.reason': payload.reason }),
  };
  if (payload.type === 'retry') return instruments.retries.add(1, attributes);
  instruments.calls.add(1, { ...attributes, 'orderonce.ending': payload.type });
  instruments.callDuration.record(durationMs / 1000, { 'orderonce.operation': operation });
}

/** @internal */
export function reportHandlerError(
  onEvent: EventHook | undefined,
  details: Omit<HandlerErrorPayload, 'type'> & EventContext,
): void {
  const event: OrderOnceEvent = { type: 'handler_error', ...details };
  callHook(onEvent, Object.defineProperty(event, 'error', { enumerable: false }));
}
