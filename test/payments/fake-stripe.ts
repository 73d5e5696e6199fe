// A loopback server for the real `stripe` client. Its idempotency layer follows
// docs.stripe.com/api/idempotent_requests and /error-low-level: the first response for a key is stored, even
// a 402 or a 500, but a validation error is not; other parameters are a 400; a concurrent request is a 409;
// and a key is pruned after 24 hours.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import Stripe from 'stripe';
import { ApiError, FakeStripeAccount, rejectRequest } from './fake-stripe-account';

export {
  AUTHENTICATION_CARD,
  BANK_ACCOUNT,
  CARD,
  DECLINED_CARD,
  PROCESSING_CARD,
  type Charge,
} from './fake-stripe-account';

const KEY_RETENTION_MS = 24 * 3_600_000;

interface ApiResponse {
  statusCode: number;
  body: string;
  headers?: Record<string, string>;
}

interface KeyRecord {
  fingerprint: string;
  ageMs: number;
  response?: ApiResponse;
}

export function createStripeClient(port: number, maxNetworkRetries = 0): Stripe {
  return new Stripe('sk_test_fake', { host: '127.0.0.1', port, protocol: 'http', maxNetworkRetries });
}

const createSuccessResponse = (resource: object): ApiResponse => ({
  statusCode: 200,
  body: JSON.stringify(resource),
});

function createErrorResponse(error: unknown): ApiResponse {
  if (!(error instanceof ApiError)) throw error;
  return {
    statusCode: error.statusCode,
    body: JSON.stringify({ error: error.body }),
    // A 500 is stored under its key, so a retry would only replay it.
    headers: error.statusCode === 500 ? { 'Stripe-Should-Retry': 'false' } : {},
  };
}

export class FakeStripe extends FakeStripeAccount {
  port = 0;
  /** The status code of each response, or 0 if it was dropped. */
  readonly statusCodes: number[] = [];
  /** Responds 503 before the idempotency layer. */
  isUnavailable = false;
  /** Makes a POST respond 500, before or after its side effect. */
  internalError: 'before' | 'after' | undefined;
  /** Called after each request is executed. If it returns true, the connection closes without a response. */
  shouldDropResponse: (method: string) => boolean = () => false;
  /** Awaited while a POST holds its idempotency key. */
  onExecute: () => unknown = () => {};

  private readonly keyRecords = new Map<string, KeyRecord>();
  private readonly server = createServer((request, response) => void this.handleRequest(request, response));

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.port = (this.server.address() as AddressInfo).port;
    return this;
  }

  async stop(): Promise<void> {
    this.server.closeAllConnections();
    await new Promise((resolve) => this.server.close(resolve));
  }

  /** Adds `elapsedMs` to the age of each idempotency key, and prunes the expired ones. */
  advanceTime(elapsedMs: number): void {
    for (const [key, record] of this.keyRecords)
      if ((record.ageMs += elapsedMs) >= KEY_RETENTION_MS) this.keyRecords.delete(key);
  }

  private async handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const requestBody = await text(request).catch(() => undefined);
    if (requestBody === undefined) return;
    const { statusCode, body, headers } = await this.routeRequest(request, requestBody).catch(
      createErrorResponse,
    );
    const isDropped = this.shouldDropResponse(request.method!);
    this.statusCodes.push(isDropped ? 0 : statusCode);
    if (isDropped) response.destroy();
    else
      response
        .writeHead(statusCode, {
          'Content-Type': 'application/json',
          'Request-Id': `req_${this.statusCodes.length}`,
          ...headers,
        })
        .end(body);
  }

  private async routeRequest({ method, url, headers }: IncomingMessage, body: string): Promise<ApiResponse> {
    if (this.isUnavailable) throw new ApiError(503, { type: 'api_error', message: 'Service unavailable.' });
    const { pathname, searchParams } = new URL(url!, 'http://127.0.0.1');
    const route = `${method} ${pathname}`;
    const key = String(headers['idempotency-key']);
    const form = new URLSearchParams(body);
    form.sort();
    const fingerprint = `${route}?${form}`;

    if (route === 'POST /v1/payment_intents')
      return this.executeIdempotently(key, fingerprint, this.preparePaymentIntent(form, key));
    if (route === 'POST /v1/refunds')
      return this.executeIdempotently(key, fingerprint, this.prepareRefund(form));
    if (route === 'GET /v1/refunds') return createSuccessResponse(this.listRefunds(searchParams));
    const paymentId = /^GET \/v1\/payment_intents\/(\w+)$/.exec(route)?.[1];
    if (paymentId) return createSuccessResponse(this.getPaymentIntent(paymentId));
    return rejectRequest(`Unrecognized request URL (${route}).`, undefined, undefined, 404);
  }

  private async executeIdempotently(
    key: string,
    fingerprint: string,
    execute: () => object,
  ): Promise<ApiResponse> {
    const existing = this.keyRecords.get(key);
    if (existing && existing.fingerprint !== fingerprint)
      throw new ApiError(400, {
        type: 'idempotency_error',
        message: 'This key was used with other parameters.',
      });
    if (existing?.response)
      return {
        ...existing.response,
        headers: { ...existing.response.headers, 'Idempotent-Replayed': 'true' },
      };
    if (existing)
      rejectRequest('Another request is using this key.', 'idempotency_key_in_use', undefined, 409);

    const record: KeyRecord = { fingerprint, ageMs: 0 };
    this.keyRecords.set(key, record);
    await this.onExecute();
    try {
      if (!this.internalError) return (record.response = createSuccessResponse(execute()));
      if (this.internalError === 'after') execute();
      throw new ApiError(500, { type: 'api_error', message: 'An unknown error occurred.' });
    } catch (error) {
      return (record.response = createErrorResponse(error));
    }
  }
}
