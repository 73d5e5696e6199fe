import {
  createEndingStatementError,
  getFirstWord,
  matchQuotes,
  matchEscapedQuotes,
  splitStatements,
} from '../raw-statement';
import type { Executor } from '../../store/executor';
import { quoteName } from './builder';

// A comment that starts with `!` or `M!` is executed, so only its delimiters are removed.
const COMMENTS_AND_QUOTES = new RegExp(
  [
    String.raw`/\*M?!\d*`,
    String.raw`/\*[^]*?(?:\*/|$)`,
    String.raw`\*/|(?:--(?=\s|$)|#)[^\n]*`,
    matchEscapedQuotes("'"),
    matchEscapedQuotes('"'),
    matchQuotes('`'),
  ].join('|'),
  'g',
);

/** A name in backticks becomes hex, so that it cannot match a keyword but can be decoded after a CALL. */
function maskToken(text: string): string {
  if (!text.startsWith('`')) return ' ';
  return /^`autocommit`$/i.test(text) ? text : `\`${Buffer.from(text.slice(1, -1)).toString('hex')}\``;
}

const unmaskName = (name: string): string =>
  name.startsWith('`') ? Buffer.from(name.slice(1, -1), 'hex').toString().toUpperCase() : name;

// MySQL commits before most statements that are not queries, so this lists those that it does not.
const KEEPS_TRANSACTION = new RegExp(
  '^[( ]*(SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|VALUES|TABLE|DO|SHOW|EXPLAIN|DESC|DESCRIBE|CALL|SIGNAL|' +
    'LOAD (DATA|XML)|SAVEPOINT|RELEASE SAVEPOINT|ROLLBACK (WORK )?TO|(CREATE (OR REPLACE )?|DROP )TEMPORARY TABLE|' +
    'SET(?! (PASSWORD|DEFAULT ROLE)\\b|.*\\bAUTOCOMMIT\\b))\\b',
);

// In a procedure, statements are nested in IF and LOOP, so these keywords are matched at any position.
const MAY_COMMIT = new RegExp(
  '\\b(COMMIT|ROLLBACK(?! (WORK )?TO)|START TRANSACTION|XA|AUTOCOMMIT|TRUNCATE(?! ?\\()|ALTER|RENAME|GRANT|REVOKE|' +
    'FLUSH|EXECUTE|(ANALYZE|CHECK|OPTIMIZE|REPAIR) TABLE|(CREATE|DROP)(?! (OR REPLACE )?TEMPORARY))\\b',
);

const CALLS = /\bCALL\b ?(?:([^ .(;]+) ?\. ?)?([^ .(;]+)/g;

const PROCEDURES = `SELECT CAST(ROUTINE_SCHEMA AS CHAR) AS owner, CAST(ROUTINE_NAME AS CHAR) AS name
  FROM information_schema.ROUTINES
  WHERE ROUTINE_TYPE = 'PROCEDURE' AND UPPER(ROUTINE_SCHEMA) = COALESCE(?, UPPER(DATABASE())) AND UPPER(ROUTINE_NAME) = ?`;

/** Throws if `sql` would commit. For a CALL that takes a query, and so it returns a promise. */
export function checkStatement(executor: Executor, sql: string): void | Promise<void> {
  const statements = splitStatements(sql, COMMENTS_AND_QUOTES, maskToken).map((text) =>
    text.replace(/^(SET STATEMENT .*? FOR )+/, ''),
  );
  const ending = statements.find((statement) => !KEEPS_TRANSACTION.test(statement));
  if (ending) throw createEndingStatementError(getFirstWord(ending));
  const calls = statements.filter((statement) => statement.startsWith('CALL'));
  if (calls.length > 0) return checkProcedures(executor, calls.join(';'), new Set());
}

async function checkProcedures(executor: Executor, sql: string, seen: Set<string>): Promise<void> {
  for (const [call, schema, masked] of sql.matchAll(CALLS)) {
    if (seen.has(call)) continue;
    seen.add(call);
    const name = unmaskName(masked!);
    const found = await readProcedureBodies(executor, schema ? unmaskName(schema) : null, name);
    if (found.length === 0 || found.some((text) => !text))
      throw createEndingStatementError(`The text of the procedure ${name} cannot be read, so it possibly`);
    const statements = found
      .flatMap((text) => splitStatements(text!.replace(/^CREATE/, ''), COMMENTS_AND_QUOTES, maskToken))
      .join(';');
    const word = MAY_COMMIT.exec(statements)?.[1];
    if (word) throw createEndingStatementError(`${word} in the procedure ${name}`);
    await checkProcedures(executor, statements, seen);
  }
}

/** Not ROUTINE_DEFINITION, in which MySQL has unescaped the strings, so that their quotes pair wrongly. */
async function readProcedureBodies(
  executor: Executor,
  schema: string | null,
  procedureName: string,
): Promise<(string | null)[]> {
  const texts: (string | null)[] = [];
  for (const { owner, name } of await executor.query<{ owner: string; name: string }>(PROCEDURES, [
    schema,
    procedureName,
  ])) {
    const [row] = await executor.query<object>(
      `SHOW CREATE PROCEDURE ${quoteName(owner)}.${quoteName(name)}`,
    );
    texts.push(Object.values(row!)[2]);
  }
  return texts;
}
