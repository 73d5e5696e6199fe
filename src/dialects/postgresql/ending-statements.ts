import {
  createEndingStatementError,
  getFirstWord,
  matchEscapedQuotes,
  matchQuotes,
  splitStatements,
} from '../raw-statement';

const DOLLAR_QUOTED = String.raw`(?<![\w$\P{ASCII}])(\$(?:[A-Za-z_\P{ASCII}][\w\P{ASCII}]*)?\$)[^]*?(?:\1|$)`;
const COMMENTS_AND_QUOTES = new RegExp(
  [
    String.raw`--[^\r\n]*|/\*`,
    String.raw`(?<![\w$\P{ASCII}])[eE]${matchEscapedQuotes("'")}`,
    matchQuotes("'"),
    matchQuotes('"'),
    DOLLAR_QUOTED,
  ].join('|'),
  'gu',
);
const ENDS_TRANSACTION = /^(COMMIT|END|ABORT|PREPARE TRANSACTION|ROLLBACK(?! (WORK |TRANSACTION )?TO))\b/;

export function checkStatement(sql: string): void {
  const ending = splitStatements(sql, COMMENTS_AND_QUOTES).find((statement) =>
    ENDS_TRANSACTION.test(statement),
  );
  if (ending) throw createEndingStatementError(getFirstWord(ending));
}
