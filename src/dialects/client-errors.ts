import { diagnoseByMessage, type ErrorCodes, type ErrorMessages } from './error-codes';

const TRANSACTION_MESSAGES: ErrorMessages = [
  [/^Transaction API error: Unable to start a transaction/m, 'pool'], // maxWait elapsed
  [/^Transaction API error: Transaction not found/m, 'connection'], // the client was disconnected meanwhile
];

/** Prisma's own codes. */
export const PRISMA_CODES: ErrorCodes = {
  P1000: 'access', // a wrong user or password
  P1001: 'connection', // the server cannot be reached
  P1002: 'connection', // the server did not respond to the login
  P1003: 'access', // no such database
  P1008: 'connection', // the socket timed out
  P1010: 'access', // the user may not use the database
  P1011: 'access', // TLS failed
  P1017: 'connection', // the server closed the connection
  P1018: 'connection', // the server no longer has the transaction
  P2002: 'unique', // a unique constraint failed
  P2021: 'schema', // no such table
  P2022: 'schema', // no such column
  P2024: 'pool', // the Rust engine's pool timed out
  P2028: diagnoseByMessage(TRANSACTION_MESSAGES), // also a query on a transaction that has ended, which is a bug
  P2034: 'conflict', // a write conflict or a deadlock
  P2037: 'pool', // the server has too many connections
  'DRIVER.NOT_CONNECTED': diagnoseByMessage([[/^Postgres connection is no longer usable/, 'connection']]), // also after close()
};

/** The kinds and codes of Prisma 8's errors that wrap another. */
export const PRISMA8_WRAPPERS = new Set<unknown>([
  'sql_query',
  'sql_connection',
  'RUNTIME.TRANSACTION_COMMIT_FAILED',
  'RUNTIME.TRANSACTION_ROLLBACK_FAILED',
]);

/** The kinds that every driver adapter classifies its errors as. At BEGIN and COMMIT they get no Prisma code. */
export const ADAPTER_KINDS: ErrorCodes = {
  AuthenticationFailed: 'access',
  ColumnNotFound: 'schema',
  ConnectionClosed: 'connection',
  DatabaseAccessDenied: 'access',
  DatabaseDoesNotExist: 'access',
  DatabaseNotReachable: 'connection',
  SocketTimeout: 'connection',
  TableDoesNotExist: 'schema',
  TlsConnectionError: 'access',
  TooManyConnections: 'pool',
  TransactionAlreadyClosed: 'connection',
  TransactionWriteConflict: 'conflict',
  UniqueConstraintViolation: 'unique',
};

/** Node's codes for a socket. */
export const NODE_CODES: ErrorCodes = {
  EADDRNOTAVAIL: 'connection', // no local port is free
  EAI_AGAIN: 'connection', // a temporary DNS failure
  ECONNABORTED: 'connection', // this host aborted the connection
  ECONNREFUSED: 'connection', // nothing listens, as during a restart
  ECONNRESET: 'connection', // the peer reset the connection
  EHOSTDOWN: 'connection', // the host is down
  EHOSTUNREACH: 'connection', // no route to the host
  ENETDOWN: 'connection', // the network is down
  ENETUNREACH: 'connection', // no route to the network
  ENOTFOUND: 'connection', // DNS has no such name, as while a container restarts
  EPIPE: 'connection', // a write to a closed socket
  ETIMEDOUT: 'connection', // the peer is unresponsive
};

/** Permanent failures of a WebSocket or an HTTP request. Any other counts as a lost connection. */
export const PERMANENT_HTTP_MESSAGES: ErrorMessages = [
  [/^Unexpected server response: (?!408|429)4\d\d/, 'access'], // the WebSocket's handshake was refused
  [/certificate/i, 'access'], // TLS failed
];

/** The names of the errors with an HTTP status, from Prisma Postgres's driver and PlanetScale's. */
export const HTTP_ERRORS = new Set<string | undefined>([
  'HttpResponseError',
  'DatabaseError',
  'UnknownError',
]);

/** HTTP statuses below 500. From 500 on, the request may or may not have reached the database. */
export const HTTP_CODES: ErrorCodes = {
  401: 'access', // Unauthorized
  403: 'access', // Forbidden
  408: 'connection', // Request Timeout
  429: 'pool', // Too Many Requests
};
