import type { Charge } from '../payments/fake-stripe';

/** A call for a client process: a command, `checkout` (a `once.run` or a workflow), a query or maintenance. */
export interface Call {
  name: string;
  input?: any;
  requestId?: string;
  scope?: string;
  /** A checkout first runs a statement that takes this long. */
  slowMs?: number;
}

export interface CallResponse {
  /** Which of the request's inputs was sent. `abandon` sends none. */
  variant?: number;
  outcome: any;
}

/** One request id, with its inputs and all its responses. */
export interface Request {
  name: string;
  requestId: string;
  scope: string;
  /** The original input and an altered one. */
  inputs: [any, any];
  responses: CallResponse[];
}

/** The name of the workflow whose rows are deleted as in a restore, and the prefix of its request ids. */
export const TOP_UP = 'topUp';

export interface Delivery {
  id: string;
  payload: { key: string; orderId: string };
}

/** Everything that the clients have acknowledged. The checker sees this and the tables, nothing else. */
export interface History {
  requests: Request[];
  deliveries: Delivery[];
  /** The payment ids that each top-up returned, before and after its restore. */
  topUps: { requestId: string; paymentIds: string[] }[];
  /** The charges that the payment provider recorded. */
  charges: Charge[];
}

export const getOperation = (name: string): string => (name === 'checkout' ? name : `shop.${name}`);

export const getRequestKey = ({ scope, requestId }: { scope?: string; requestId?: string }): string =>
  `${scope}/${requestId}`;
