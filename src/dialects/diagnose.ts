import type { Provider } from '../store/driver';
import {
  ADAPTER_KINDS,
  HTTP_CODES,
  HTTP_ERRORS,
  NODE_CODES,
  PRISMA_CODES,
  PRISMA8_WRAPPERS,
  PERMANENT_HTTP_MESSAGES,
} from './client-errors';
import { findCode, findMessage, type Diagnosis, type ErrorCodes } from './error-codes';
import { Fault } from '../core/faults';
import { MYSQL_CODES } from './mysql/errors';
import { PG_MESSAGES, POSTGRESQL_CODES } from './postgresql/errors';
import { getAdapterDetail, findServerError, type ErrorFields } from './server-error';
import { MSSQL_CODES, MSSQL_MESSAGES, SQLSERVER_CODES } from './sqlserver/errors';

const SERVER_CODES: Record<Provider, ErrorCodes> = {
  postgresql: POSTGRESQL_CODES,
  mysql: MYSQL_CODES,
  sqlserver: SQLSERVER_CODES,
};
const CLIENT_CODES: ErrorCodes = { ...PRISMA_CODES, ...NODE_CODES, ...MSSQL_CODES };
const UNCODED_MESSAGES = [...PG_MESSAGES, ...MSSQL_MESSAGES];

/**
 * Reads an error that came from Prisma by its fields, since `instanceof` fails after a hot reload.
 * `provider` is for raw queries on Prisma 6's Rust engine, whose errors do not say whose number they hold.
 */
export function diagnose(error: unknown, provider?: Provider): Diagnosis {
  const fields: ErrorFields = Object(error);
  if (fields.name === 'PrismaClientValidationError') return 'validation';
  if (PRISMA8_WRAPPERS.has(fields.kind ?? fields.code)) return diagnoseWrapped(fields);
  const message = String(fields.message ?? '');
  const server = findServerError(fields, provider);
  return (
    findCode(ADAPTER_KINDS, { code: String(getAdapterDetail(error).kind), message }) ??
    diagnoseTransport(fields, message) ??
    (server && findCode(SERVER_CODES[server.provider], server)) ??
    findCode(CLIENT_CODES, { code: String(fields.code ?? fields.errorCode), message }) ??
    findMessage(UNCODED_MESSAGES, message) ??
    'permanent'
  );
}

/** Converts a transient error from Prisma to a `Fault`. Returns undefined for a permanent one. */
export function toFault(error: unknown, provider?: Provider): Fault | undefined {
  const diagnosis = diagnose(error, provider);
  switch (diagnosis) {
    case 'read_only':
      return new Fault('connection', error, { isReadOnly: true });
    case 'connection':
    case 'pool':
    case 'lock_timeout':
    case 'conflict':
      return new Fault(diagnosis, error);
  }
}

/** Failures on the way to the server that have no code of their own. */
function diagnoseTransport(fields: ErrorFields, message: string): Diagnosis | undefined {
  // adapter-ppg's socket, and the bare ErrorEvent of adapter-neon's.
  if (fields.name === 'WebSocketError' || (fields.type === 'error' && 'target' in fields)) {
    return findMessage(PERMANENT_HTTP_MESSAGES, message) ?? 'connection';
  }
  // adapter-planetscale's requests, and adapter-ppg's outside a transaction.
  if (fields.name === 'TypeError' && (message === 'fetch failed' || message === 'terminated')) {
    return findMessage(PERMANENT_HTTP_MESSAGES, String(Object(fields.cause).message)) ?? 'connection';
  }
  if (HTTP_ERRORS.has(fields.name) && fields.status) {
    return fields.status >= 500
      ? 'connection'
      : findCode(HTTP_CODES, { code: String(fields.status), message });
  }
  // The Rust engine's socket, during a raw query.
  if (fields.code === 'P2010' && fields.meta?.message === 'Error in the underlying connector') {
    return 'connection';
  }
}

/** Prisma 8 keeps the error of `pg` as the cause. A connection error that has none is from its liveness check. */
function diagnoseWrapped({ kind, cause, transient, message = '' }: ErrorFields): Diagnosis {
  const diagnosis = diagnose(cause);
  // Of an error from another realm, as a socket's is under jest, Prisma keeps only the message.
  const hasSocketCode = Object.keys(NODE_CODES).some((code) => message.includes(` ${code}`));
  const isConnectionLost = kind === 'sql_connection' && (transient || !cause || hasSocketCode);
  return diagnosis === 'permanent' && isConnectionLost ? 'connection' : diagnosis;
}
