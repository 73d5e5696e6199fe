import { OrderOnceError } from '../core/errors';
import type { Refusal } from '../core/results';
import type { Storable } from '../core/serialization';
import type { TopicName, TopicPayload } from '../outbox/message';
import type { TransactionClient } from '../prisma/types';
import type { Callback } from '../transaction/callback';
import type { GetManager } from '../transaction/manager';
import type { DataAccess, Transaction } from '../transaction/transaction';
import type { RecordKey } from './table';

declare const REFUSED: unique symbol;

/** What `refuse` returns, for the callback to return in turn. */
export interface Refusing<Refused> {
  readonly [REFUSED]: Refused;
}

export interface EnqueueOptions {
  /** The message is not delivered before this much time has passed. Default 0. */
  delayMs?: number;
}

/** What a `once.run` callback receives. It is valid for one attempt. */
export interface RunContext<Client> {
  /** The client, bound to this request's transaction whatever the async context. */
  readonly tx: TransactionClient<Client>;
  /** The request's id, as given or as generated. */
  readonly requestId: string;
  /** Return this to roll back the callback's writes and messages, and store `refusal` as the outcome. */
  refuse<const Refused extends Refusal>(refusal: Refused & Storable<Refused>): Refusing<Refused>;
  /** Adds a message to the outbox. It exists only if this transaction commits. */
  enqueue<Payload, Topic extends TopicName = TopicName>(
    topic: Topic,
    payload: TopicPayload<Topic, Payload & Storable<Payload>>,
    options?: EnqueueOptions,
  ): void;
}

/** The context of a callback on any client, as `shop.within` and `stock.within` take it. */
export type AnyContext = Pick<RunContext<unknown>, 'requestId' | 'enqueue'>;

/** The key under which a context carries its request. */
export const RUNNING_REQUEST = Symbol.for('orderonce.request');

/** @internal */
export interface RunningRequest {
  tx: Transaction;
  callback: Callback;
  id: RecordKey;
}

/** Runs several operations in a request's transaction, with none of its callback's others between them. @internal */
export type RunInRequest = <Result>(
  work: (access: DataAccess, id: RecordKey) => Promise<Result>,
) => Promise<Result>;

/** @internal */
export function getRunningRequest(caller: string, context: AnyContext): RunningRequest {
  const request: RunningRequest | undefined = Object(context)[RUNNING_REQUEST];
  if (request) return request;
  throw new OrderOnceError('invalid_input', `${caller} takes the context of a once.run callback.`);
}

/** @internal */
export function joinRequest({ tx, callback, id }: RunningRequest, getManager: GetManager): RunInRequest {
  return (work) =>
    callback.enter(async () => {
      const { client } = tx.owner;
      const own = getManager();
      return tx.runSection(own.client.root === client.root ? own : getManager(client), (access) =>
        work(access, id),
      );
    });
}
