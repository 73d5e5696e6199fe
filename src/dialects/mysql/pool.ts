import { connect, type Socket } from 'node:net';
import { clearTimeout, setImmediate } from 'node:timers';
import { setResponseTimeout } from '../response-timeout';
import { isWatched, reportAcquired, runUnwatched } from '../connection';
import { readTag, pendingStatements } from '../statement-tag';
import { negotiateTls } from './tls';

/** The mariadb driver's per-connection options that the hooks use. */
interface MariaDbConnectionOptions {
  host: string;
  port: number;
  socketPath?: string;
  ssl?: unknown;
  logger: Logger;
}
interface Logger {
  query?: ((message: string) => void) | null;
  error?: ((error: Error) => void) | null;
}

export interface MariaDbHooks {
  stream(this: MariaDbConnectionOptions): Socket;
}

/** A watched transaction's use of a connection. Once it is `ending`, the pool may reassign the connection at any time. */
interface Checkout {
  phase: 'opening' | 'open' | 'ending';
}

// The driver's log is the only place where one connection's statements can be seen, with or without TLS.
const STATEMENT_PREFIX = /^(QUERY: |PREPARE: |EXECUTE: \(-?\d+\) sql: )/;
const BEGIN_STATEMENT = new RegExp(
  `${STATEMENT_PREFIX.source}(BEGIN( - |$)|SET TRANSACTION ISOLATION LEVEL )`,
);
const END_STATEMENT = /^QUERY: (COMMIT|ROLLBACK)( - |$)/;
// After its own COMMIT, a transaction of ours still restores the session variables.
const CLEANUP_STATEMENT = /^(QUERY: (ROLLBACK( - |$)|\w+ \/\* orderonce \*\/)|RESET$|CLOSE PREPARE: )/;

/** Creates mariadb pool hooks that negotiate TLS and let a watched transaction close its own connection. */
export function createMariaDbHooks(socketPath: string | undefined): MariaDbHooks {
  return {
    stream() {
      // The driver skips `stream` if it has a path, so the path is set only here, for authentication.
      this.socketPath = socketPath;
      const address = socketPath ? { path: socketPath } : { host: this.host, port: this.port };
      const socket = runUnwatched(() => connect({ ...address, noDelay: true }));
      negotiateTls(this, socket);
      this.logger = createTrackingLogger(this.logger, socket);
      return socket;
    },
  };
}

function createTrackingLogger(applicationLogger: Logger, socket: Socket): Logger {
  let current: Checkout | undefined;

  /** Runs from one of our autocommit statements until the connection's next log entry. */
  let responseTimer: NodeJS.Timeout | undefined;

  function closeSocket(): void {
    // The driver removes the connection from the pool on this event, which `destroy` does not emit.
    socket.emit('end');
    socket.destroy();
  }

  function destroyCheckout(checkout: Checkout): void {
    if (current !== checkout) return;
    current = undefined;
    closeSocket();
  }

  // Responses are not logged. If this statement has had its response, the connection is idle and safe to close.
  function startResponseTimer(responseTimeoutMs: number): NodeJS.Timeout {
    const closeIfUnresponsive = (): void => {
      if (responseTimer === timer && pendingStatements.count > 0 && !socket.destroyed) closeSocket();
    };
    const timer = setResponseTimeout(responseTimeoutMs, closeIfUnresponsive).unref();
    return timer;
  }

  function startCheckout(): void {
    const checkout: Checkout = { phase: 'opening' };
    current = checkout;
    reportAcquired({
      destroy() {
        if (checkout.phase === 'open') destroyCheckout(checkout);
        // The next checkout is visible only at its first statement, a few microtasks after it acquires the connection.
        else setImmediate(destroyCheckout, checkout);
      },
    });
  }

  function onStatement(message: string): void {
    clearTimeout(responseTimer);
    const responseTimeoutMs = readTag(message.replace(STATEMENT_PREFIX, ''))?.responseTimeoutMs;
    responseTimer = responseTimeoutMs ? startResponseTimer(responseTimeoutMs) : undefined;
    if (BEGIN_STATEMENT.test(message) && isWatched()) startCheckout();
    else if (current?.phase === 'ending') current = CLEANUP_STATEMENT.test(message) ? current : undefined;
    else if (current && END_STATEMENT.test(message)) current.phase = 'ending';
    else if (current && !BEGIN_STATEMENT.test(message) && !CLEANUP_STATEMENT.test(message))
      current.phase = 'open';
    applicationLogger.query?.(message);
  }

  function onError(error: Error): void {
    // A transaction that could not begin releases its connection without a ROLLBACK.
    if (current?.phase === 'opening') current.phase = 'ending';
    applicationLogger.error?.(error);
  }

  return {
    ...applicationLogger,
    // Getters, so that the driver does not format the application's statements when no listener needs them.
    get query() {
      return current || responseTimer || pendingStatements.count > 0 || isWatched()
        ? onStatement
        : applicationLogger.query;
    },
    get error() {
      return current ? onError : applicationLogger.error;
    },
  };
}
