/** The classification of an error from Prisma, independent of the database, adapter and pooler. */
export type Diagnosis =
  /** The connection was or may have been lost, or could not be opened. */
  | 'connection'
  /** The connection is healthy, but its server rejects writes, like a primary after a switchover. */
  | 'read_only'
  /** The client's pool, a pooler or the server had no free connection. */
  | 'pool'
  /** A lock wait timed out. */
  | 'lock_timeout'
  /** The server's statement timeout cancelled the statement, which may have been waiting for a lock. */
  | 'statement_timeout'
  /** A deadlock or a serialization failure. */
  | 'conflict'
  /** A unique constraint was violated. */
  | 'unique'
  /** A table or a column is missing. */
  | 'schema'
  /** Prisma rejected the arguments before it sent anything. */
  | 'validation'
  /** The login, the database's name or the TLS settings are wrong. */
  | 'access'
  /** Anything else. Another attempt would fail in the same way. */
  | 'permanent';

/** An error as a server or a driver reported it. */
export interface ErrorReport {
  code: string;
  message: string;
  /** PostgreSQL's, such as `FATAL`, if the adapter preserves it. */
  severity?: string | undefined;
}

/** The diagnosis of each code, or a function that finds it where a code has several meanings. */
export type ErrorCodes = Record<string, Diagnosis | ((report: ErrorReport) => Diagnosis)>;

/** Patterns with their diagnoses. The first match applies. */
export type ErrorMessages = [RegExp, Diagnosis][];

export function findCode(codes: ErrorCodes, report: ErrorReport): Diagnosis | undefined {
  const entry = Object.hasOwn(codes, report.code) ? codes[report.code] : undefined;
  return typeof entry === 'function' ? entry(report) : entry;
}

export function findMessage(messages: ErrorMessages, message: string): Diagnosis | undefined {
  return messages.find(([pattern]) => pattern.test(message))?.[1];
}

/** Creates an entry for a code whose meanings differ only by message. */
export function diagnoseByMessage(
  messages: ErrorMessages,
  fallback: Diagnosis = 'permanent',
): (report: ErrorReport) => Diagnosis {
  return ({ message }) => findMessage(messages, message) ?? fallback;
}
