import { getProcessSingleton } from '../core/process-wide';

/** Options for one of our statements, sent through Prisma as an SQL comment to a pool made from `poolConfig`. */
export interface StatementTag {
  /** The statement may be prepared: its SQL has few variants, and one plan suits all parameter values. */
  mayPrepare?: boolean;
  /** The response timeout of an autocommit statement, which has no watchdog. Its connection is then closed. */
  responseTimeoutMs?: number;
}

const TAG_PATTERN = /^\/\* orderonce( prepare)?(?: timeout (\d+))? \*\//;

export const addTag = (sql: string, { mayPrepare, responseTimeoutMs }: StatementTag): string =>
  `/* orderonce${mayPrepare ? ' prepare' : ''}${responseTimeoutMs ? ` timeout ${responseTimeoutMs}` : ''} */ ${sql}`;

/** The number of in-flight statements with a `responseTimeoutMs` in this process. */
export const pendingStatements = getProcessSingleton('pendingStatements', () => ({ count: 0 }));

export function readTag(sql: string): StatementTag | undefined {
  const [found, prepare, responseTimeoutMs] = TAG_PATTERN.exec(sql) ?? [];
  return found
    ? { mayPrepare: prepare !== undefined, responseTimeoutMs: Number(responseTimeoutMs) || undefined }
    : undefined;
}
