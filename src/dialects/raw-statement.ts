import { OrderOnceError } from '../core/errors';

// Patterns for what may hide a keyword. One that is not closed matches to the end, which keeps the search linear.
export const matchQuotes = (open: string, close = open): string => `${open}[^${close}]*${close}?`;
export const matchEscapedQuotes = (quote: string): string =>
  String.raw`${quote}[^${quote}\\]*(?:\\[^][^${quote}\\]*)*${quote}?`;

/**
 * Returns the statements in `sql`, in upper case, with each match of `hidden` (comments and quoted strings)
 * replaced. A match that is only the opening of a block comment extends to its end, and such comments nest.
 */
export function splitStatements(
  sql: string,
  hidden: RegExp,
  replace: (match: string) => string = () => ' ',
): string[] {
  let code = '';
  let index = (hidden.lastIndex = 0);
  for (let match; (match = hidden.exec(sql)); hidden.lastIndex = index) {
    code += sql.slice(index, match.index) + replace(match[0]);
    index = match[0] === '/*' ? findCommentEnd(sql, match.index) : hidden.lastIndex;
  }
  return (code + sql.slice(index))
    .toUpperCase()
    .split(';')
    .map((statement) => statement.replace(/\s+/g, ' ').trim())
    .filter(Boolean);
}

function findCommentEnd(sql: string, start: number): number {
  const delimiters = Object.assign(/\/\*|\*\//g, { lastIndex: start });
  for (let depth = 0, match; (match = delimiters.exec(sql));) {
    depth += match[0] === '/*' ? 1 : -1;
    if (depth === 0) return delimiters.lastIndex;
  }
  return sql.length;
}

/** The error for an application's statement that would end our transaction. It quotes no value of the statement. */
export function createEndingStatementError(subject: string): OrderOnceError {
  const message =
    `${subject} would end the request's transaction, and leave half of its work saved. It was not sent. ` +
    'Run it before or after once.run.';
  return new OrderOnceError('invalid_input', message);
}

export const getFirstWord = (statement: string): string => /\w+/.exec(statement)?.[0] ?? 'The statement';
