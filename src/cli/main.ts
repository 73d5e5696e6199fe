#!/usr/bin/env node
import { Console } from 'node:console';
import { constants } from 'node:os';
import { parseArgs } from 'node:util';
import { CliError, EXIT_CODES, type CliCommand, type Invocation } from './command';
import { audit } from './commands/audit';
import { discardDeadLetter, listDeadLetters, retryDeadLetters } from './commands/dead-letters';
import { init } from './commands/init';
import { prune } from './commands/prune';
import { repair } from './commands/repair';
import { requests } from './commands/requests';
import { show } from './commands/show';
import { status } from './commands/status';
import { cancelWorkflow, listWorkflows, showWorkflow } from './commands/workflows';
import { formatJson } from './output';

const COMMANDS = new Map(
  Object.entries({
    init,
    repair,
    audit,
    prune,
    status,
    requests,
    show,
    'workflows list': listWorkflows,
    'workflows show': showWorkflow,
    'workflows cancel': cancelWorkflow,
    'dead-letters list': listDeadLetters,
    'dead-letters retry': retryDeadLetters,
    'dead-letters discard': discardDeadLetter,
  }),
);
const PROGRESS_INTERVAL_MS = 2000;

const SHARED_OPTIONS = {
  config: { type: 'string' },
  schema: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

const SHARED_HELP = `  --config <file>  The Prisma config. Default: the one that prisma finds here
  --schema <path>  The Prisma schema's file or directory. Default: the one that prisma finds here
  --json           Print the result as JSON
  -h, --help       Print a command's help

Exit codes: 0 success, 1 a problem was found, 2 invalid arguments, 3 could not run.`;

const OVERVIEW = `Usage: orderonce <command> [options]

${Array.from(COMMANDS, ([name, { summary }]) => `  ${name.padEnd(22)}${summary}`).join('\n')}

  --version        Print orderonce's version
${SHARED_HELP}`;

const printLine = (text: string): void => void process.stdout.write(`${text}\n`);

// Names and ids come from customers, and must not inject a line break or a terminal escape sequence.
const escapeControlCharacters = (line: string): string =>
  line.replace(
    /[\p{Cc}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

/** Splits off the command's name. A group such as `workflows` takes a second word, which defaults to `list`. */
function splitCommandName([first = '', ...rest]: string[]): [name: string, args: string[]] {
  if (!COMMANDS.has(`${first} list`)) return [first, rest];
  const hasSubcommand = rest[0] !== undefined && !rest[0].startsWith('-');
  return hasSubcommand ? [`${first} ${rest[0]}`, rest.slice(1)] : [`${first} list`, rest];
}

async function main(words: string[]): Promise<void> {
  const [name, args] = splitCommandName(words);
  if (['--help', '-h', 'help'].includes(name)) return printLine(OVERVIEW);
  if (name === '--version') return printLine(require('../../package.json').version);
  const command = COMMANDS.get(name);
  if (!command) throw new CliError('usage', name ? `There is no command ${name}.\n\n${OVERVIEW}` : OVERVIEW);

  const usage = `Usage: orderonce ${name} ${command.usage}`.trim();
  const { values, positionals: operands } = parseArguments(command, args, usage);
  const { help, json, ...options } = values;
  if (help) return printLine(`${usage}\n\n${command.summary}.\n${command.help}\n\n${SHARED_HELP}`);
  if (![command.operandCount].flat().includes(operands.length)) throw new CliError('usage', usage);

  const { ok, data, lines } = await command.run({
    options,
    operands,
    reportProgress: createProgressReporter(),
  });
  printLine(json ? formatJson({ ok, ...data }, 2) : lines.map(escapeControlCharacters).join('\n'));
  process.exitCode = ok ? EXIT_CODES.ok : EXIT_CODES.problem;
}

function parseArguments(command: CliCommand, args: string[], usage: string) {
  try {
    return parseArgs({ args, options: { ...command.options, ...SHARED_OPTIONS }, allowPositionals: true });
  } catch (error) {
    throw new CliError('usage', `${(error as Error).message}\n${usage}`);
  }
}

function createProgressReporter(): Invocation['reportProgress'] {
  let nextReportAt: number | undefined;
  return (line) => {
    nextReportAt ??= performance.now() + PROGRESS_INTERVAL_MS;
    if (performance.now() < nextReportAt) return;
    nextReportAt = performance.now() + PROGRESS_INTERVAL_MS;
    console.error(line);
  };
}

/** The messages of an error and of its chain of causes. */
function formatErrorChain(error: unknown): string {
  const messages = new Set<string>();
  for (let cause = error; cause instanceof Error; cause = cause.cause) messages.add(cause.message.trim());
  return [...messages].filter(Boolean).join('\n') || String(error);
}

// The project's config may log, as dotenv does, and standard output must contain only the result.
globalThis.console = new Console(process.stderr);
process.stdout.on('error', () => {}); // `orderonce audit | head` closes the pipe early.
// A handler runs between tasks, so a signal cannot interrupt `init` between two of its writes.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.once(signal, () => process.exit(128 + constants.signals[signal]));
}

const argv = process.argv.slice(2);
main(argv).catch((error: unknown) => {
  if (argv.includes('--json')) printLine(formatJson({ ok: false, error: formatErrorChain(error) }, 2));
  else console.error(formatErrorChain(error));
  process.exitCode = EXIT_CODES[error instanceof CliError ? error.kind : 'setup'];
});
