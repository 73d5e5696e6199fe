import type { Provider } from '../store/driver';
import type { ErrorReport } from './error-codes';

/** The fields that Prisma, its adapters and their drivers put on an error. */
export interface ErrorFields {
  name?: string;
  message?: string;
  code?: string | number;
  /** The code of a `PrismaClientInitializationError`. */
  errorCode?: string;
  meta?: { driverAdapterError?: ErrorFields; code?: string; message?: string } | null;
  /** An adapter's name for the error, or for its database if it has no name for the error. */
  kind?: string;
  cause?: ErrorFields | string;
  severity?: string;
  /** From Prisma 8. */
  transient?: boolean;
  /** From `mariadb`. */
  errno?: number;
  sqlState?: string | null;
  /** From `mssql`. */
  number?: number;
  errors?: ErrorFields[];
  originalError?: ErrorFields;
  /** From a WebSocket's event. */
  type?: string;
  /** From the drivers that use HTTP. */
  status?: number;
}

/** A database's own error. Its code is specific to `provider`. */
export interface ServerError extends ErrorReport {
  provider: Provider;
}

const ADAPTER_PROVIDERS = new Map<string | undefined, Provider>([
  ['postgres', 'postgresql'],
  ['mysql', 'mysql'],
  ['mssql', 'sqlserver'],
]);

const SQLSTATE = /^(\d[\dA-Z]|XX)[\dA-Z]{3}$/;

/** The line of a message in which Prisma 6's Rust engine prints an error that it has no code for. */
const RUST_LINE =
  /^(?:ConnectorError\(ConnectorError \{ user_facing_error: None, kind: |(?:Error in connector: )?Error querying the database: )(.*)/m;

const RUST_FORMATS: [RegExp, Provider][] = [
  // In a model call.
  [
    /^QueryError\(PostgresError \{ code: "(?<code>\w+)", message: "(?<message>.*?)", severity: "(?<severity>\w*)/,
    'postgresql',
  ],
  [/^QueryError\(Server\(MysqlError \{ code: (?<code>\d+), message: "(?<message>.*)/, 'mysql'],
  // At login, BEGIN and COMMIT. PostgreSQL's SQLSTATE is lost there, so it is read as a pooler's XX000.
  [/^(?<severity>ERROR|FATAL|PANIC): (?<message>.*)/, 'postgresql'],
  [/^Server error: `ERROR \w+ \((?<code>\d+)\): (?<message>.*)/, 'mysql'],
];

/** Returns the driver adapter's error payload, whether it was thrown directly or wrapped by the adapter or Prisma. */
export function getAdapterDetail(error: unknown): ErrorFields {
  const fields: ErrorFields = Object(error);
  return fields.kind ? fields : Object((fields.meta?.driverAdapterError ?? fields).cause);
}

/** Finds the database's own error, wherever the adapter or the engine has put it. */
export function findServerError(error: ErrorFields, provider?: Provider): ServerError | undefined {
  return (
    readAdapterError(getAdapterDetail(error)) ??
    readDriverError(error) ??
    readRustEngineError(error, provider)
  );
}

function readAdapterError(detail: ErrorFields): ServerError | undefined {
  const provider = ADAPTER_PROVIDERS.get(detail.kind);
  return provider && createServerError(provider, detail.code, detail);
}

function readDriverError(error: ErrorFields): ServerError | undefined {
  if (error.errno !== undefined && error.sqlState !== undefined)
    return createServerError('mysql', error.errno, error);
  // adapter-planetscale rethrows a Vitess error that has no number, unwrapped.
  if (error.name === 'DatabaseError' && error.status) return createServerError('mysql', 1105, error);
  // At BEGIN and COMMIT, mssql wraps the server's error, or list of errors, and drops the number.
  const wrapped = error.originalError?.errors?.[0] ?? error.originalError;
  if (wrapped?.number !== undefined) return createServerError('sqlserver', wrapped.number, wrapped);
  // Prisma mistakes the SQLSTATE of an adapter-ppg error for one of its own codes.
  if (typeof error.code === 'string' && SQLSTATE.test(error.code))
    return createServerError('postgresql', error.code, error);
}

function createServerError(
  provider: Provider,
  code: unknown,
  { message, cause, severity }: ErrorFields,
): ServerError {
  // The mariadb pool gives the reason for its timeout as the cause.
  const reason = typeof cause === 'string' ? cause : cause?.message;
  return { provider, code: String(code), message: [message, reason].join('\n'), severity };
}

/** Prisma 6 without an adapter. */
function readRustEngineError(error: ErrorFields, provider?: Provider): ServerError | undefined {
  const { code, meta, name } = error;
  if (code === 'P2010' && meta?.code) {
    provider ??= SQLSTATE.test(meta.code) ? 'postgresql' : 'mysql';
    const [, severity, message = ''] = /^(?:(ERROR|FATAL|PANIC): )?(.*)/.exec(meta.message ?? '')!;
    return { provider, code: meta.code, message, severity };
  }
  if (name !== 'PrismaClientUnknownRequestError' && name !== 'PrismaClientInitializationError') return;
  // Only the first such line is used, since a later one may be part of a value that the server quotes.
  const line = RUST_LINE.exec(String(error.message))?.[1] ?? '';
  for (const [pattern, provider] of RUST_FORMATS) {
    const groups = pattern.exec(line)?.groups;
    if (!groups) continue;
    const { code = 'XX000', message = '', severity } = groups;
    return { provider, code, message: message.replaceAll('\\"', '"'), severity };
  }
}
