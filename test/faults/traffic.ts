import type { Statement } from 'orderonce/testing';

export const isAutocommit = (sql: string): boolean => /^\/\* orderonce (prepare )?timeout /.test(sql);

/**
 * `inside` holds the statements from each BEGIN to its end, and orderonce's autocommit statements.
 * `escaped` holds the writes among the rest. The remainder is a driver's connection setup and reset.
 */
export function splitByTransaction(statements: Statement[]): { inside: string[]; escaped: string[] } {
  const openConnections = new Set<number>();
  const inside: string[] = [];
  const escaped: string[] = [];
  for (const { sql, connection } of statements) {
    if (sql.startsWith('BEGIN')) openConnections.add(connection);
    if (openConnections.has(connection) || sql.startsWith('SET TRANSACTION') || isAutocommit(sql))
      inside.push(sql);
    else if (/\b(INSERT|UPDATE|DELETE)\b/.test(sql)) escaped.push(sql);
    if (sql === 'COMMIT' || sql === 'ROLLBACK') openConnections.delete(connection);
  }
  return { inside, escaped };
}
