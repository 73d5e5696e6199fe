// Intercepts our statements on a pool made from `poolConfig`, and Prisma 8's repeated reset of DateStyle.
// The application's statements pass through unchanged.
import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { clearTimeout } from 'node:timers';
import { setResponseTimeout } from '../response-timeout';
import type { Connection } from '../../store/executor';
import { isWatched, reportAcquired } from '../connection';
import { readTag } from '../statement-tag';
import { cancelStatement, type Cancellable } from './cancel';
import { PreparedStatements, type PreparingConnection, type PoolState } from './prepared';

/** The members of pg's `Connection` and `PoolClient` that the hooks use. pg is the application's dependency, not ours. */
export interface PgConnection extends PreparingConnection {
  stream: Socket;
}
export interface PgClient extends EventEmitter, Cancellable {
  connection: PgConnection;
  release: (error?: unknown) => void;
  query(...args: unknown[]): unknown;
}

interface QueryConfig {
  text?: string;
  name?: string;
  values?: unknown[];
  query_timeout?: number;
}

const BEGIN_PATTERN = /^BEGIN( ISOLATION LEVEL [A-Z ]+)?$/;
const SET_CONFIG = 'SELECT set_config($1, $2, false)';

export function watchClient(client: PgClient, schema: string | undefined, poolState: PoolState): void {
  const { query } = client;
  const prepared = new PreparedStatements(client.connection, poolState);
  /** Our transaction, from its BEGIN until its COMMIT or ROLLBACK is sent. */
  let openTransaction: Connection | undefined;
  /** If set, the next statement of that transaction returns this rejection, and is not sent. */
  let failure: Promise<unknown> | undefined;

  /** The response to Prisma 8's latest `set_config` of DateStyle, until the server reports a change of any setting. */
  let dateStyleResponse: Promise<unknown> | undefined;
  client.connection.on('parameterStatus', () => (dateStyleResponse = undefined));

  /** pg rejects a failed query before the server's ReadyForQuery arrives, so the next one may be queued in between. */
  let isEndingFailedQuery = false;
  client.connection.on('errorMessage', () => (isEndingFailedQuery = true));
  client.connection.prependListener('readyForQuery', () => (isEndingFailedQuery = false));

  // The pool removes its error listener at checkout, and Prisma adds one a microtask later. A FATAL message in
  // the same packet as the previous response is emitted in between, and would crash the process.
  client.on('error', () => {});

  function createCheckout(): Connection {
    const release = makeReleaseIdempotent(client);
    const checkout: Connection = {
      schema,
      noteBackend: (pid) => void (poolState.isDirect = pid === client.processID),
      query(text, values, sendThroughPrisma) {
        // Prisma may have ended the transaction, as at `$disconnect()`. The statement would then autocommit.
        if (openTransaction !== checkout) return undefined;
        const response = client.query({ text, values }) as Promise<{ rows: object[] }>;
        return response.then(
          ({ rows }) => rows,
          async (error: unknown) => {
            failure = response;
            await sendThroughPrisma().finally(() => (failure = undefined));
            throw error;
          },
        );
      },
      destroy() {
        // The pool sets a new `release` at each checkout.
        if (client.release !== release) return;
        // A COMMIT that waits for a standby is not cancelled.
        closeClient(client, openTransaction === checkout);
        // Prisma 7 releases it only when the callback ends, and Prisma 6 never does once COMMIT or ROLLBACK has failed.
        release(true);
      },
    };
    return checkout;
  }

  client.query = (...args) => {
    const statement = Object(args[0]) as QueryConfig;
    // Prisma 8 passes BEGIN and COMMIT as strings.
    const text = typeof args[0] === 'string' ? args[0] : (statement.text ?? '');
    if (text === 'COMMIT' || text === 'ROLLBACK') openTransaction = undefined;
    if (BEGIN_PATTERN.test(text) && isWatched()) reportAcquired((openTransaction = createCheckout()));
    if (openTransaction && failure) return failure;
    if (isDateStyleReset(statement) && args.length === 1) {
      if (dateStyleResponse) return dateStyleResponse;
      const response = query.apply(client, args) as Promise<unknown>;
      return response.then(() => (dateStyleResponse = response));
    }
    const tag = readTag(text);
    // A cursor is always sent as an unnamed statement.
    if (tag?.mayPrepare && !('submit' in statement)) statement.name ??= prepared.getStatementName(text);
    if (tag?.responseTimeoutMs) closeIfUnresponsive(client, tag.responseTimeoutMs, isEndingFailedQuery);
    return query.apply(client, args);
  };
}

/** Prisma 8 sends this after every transaction on a pool that it was given. With a timeout, it is also a liveness check. */
const isDateStyleReset = ({ text, values, query_timeout }: QueryConfig): boolean =>
  text === SET_CONFIG && String(values) === 'DateStyle,ISO' && query_timeout === undefined;

/** The pool throws at a second release, and Prisma's own follows ours. */
function makeReleaseIdempotent(client: PgClient): PgClient['release'] {
  const { release } = client;
  let isReleased = false;
  return (client.release = (error) => {
    if (isReleased) return;
    isReleased = true;
    release(error);
  });
}

function closeIfUnresponsive(client: PgClient, responseTimeoutMs: number, isQueued: boolean): void {
  const { connection } = client;
  let hasResponded = false;
  const timer = setResponseTimeout(
    responseTimeoutMs,
    () => hasResponded || closeClient(client, true),
  ).unref();
  const awaitResponse = (): unknown =>
    connection.once('readyForQuery', () => {
      hasResponded = true;
      clearTimeout(timer);
    });
  if (isQueued) connection.once('readyForQuery', awaitResponse);
  else awaitResponse();
}

function closeClient(client: PgClient, shouldCancel: boolean): void {
  const { connection } = client;
  if (connection.stream.destroyed) return;
  if (shouldCancel) cancelStatement(client, connection.stream);
  connection.stream.destroy();
  // The socket emits 'close' on a later tick, and until then the pool could check the client out again.
  connection.emit('end');
}
