import type { ParseArgsConfig } from 'node:util';

export interface Invocation {
  /** The values of the command's own options, and of `--config` and `--schema`. */
  options: Record<string, string | undefined>;
  operands: string[];
  /** Writes a line to standard error, at most once every two seconds. */
  reportProgress(line: string): void;
}

export interface CommandResult {
  ok: boolean;
  /** What `--json` prints, next to `ok`. */
  data: object;
  lines: string[];
}

export interface CliCommand {
  summary: string;
  /** The synopsis that follows the command's name. */
  usage: string;
  help: string;
  options: ParseArgsConfig['options'];
  /** The accepted number of operands, or a list of them. */
  operandCount: number | number[];
  run(invocation: Invocation): Promise<CommandResult>;
}

export const EXIT_CODES = {
  ok: 0,
  /** The command ran and found a problem: a name conflict, a failed audit, an unknown id. */
  problem: 1,
  usage: 2,
  /** The command could not run: no config, no connection, no tables. */
  setup: 3,
} as const;

/** An expected failure. It is printed without a stack trace. */
export class CliError extends Error {
  constructor(
    readonly kind: Exclude<keyof typeof EXIT_CODES, 'ok'>,
    message: string,
  ) {
    super(message);
  }
}
