import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { CliError } from '../command';

/** What `init` does with one file. It writes `content`, if that is set. */
export interface FileChange {
  action: 'added' | 'updated' | 'unchanged' | 'kept';
  path: string;
  content?: string | Buffer;
  note?: string;
}

export interface InitPlan {
  changes: FileChange[];
  /** The lines to print after the list of files. */
  nextSteps: string[];
}

/** For a problem that `init` finds before it writes any file. */
export const createInitError = (message: string): CliError =>
  new CliError('problem', `${message}\n\nNothing was changed.`);

export type FileContents = Map<string, string | Buffer>;

/** Where two changes have the same path, the later one includes the earlier one. */
export const collectContents = (changes: FileChange[]): FileContents =>
  new Map(changes.flatMap(({ path, content }) => (content === undefined ? [] : [[path, content]])));

/** Writes every file, or restores them all if one write fails. */
export function writeFiles(contents: FileContents): void {
  using rollback = new DisposableStack();
  for (const [path, content] of contents) {
    const createdDirectory = mkdirSync(dirname(path), { recursive: true });
    const original = existsSync(path) ? readFileSync(path) : undefined;
    rollback.defer(() => {
      if (!original) rmSync(createdDirectory ?? path, { recursive: true, force: true });
      else if (!original.equals(readFileSync(path))) writeFileSync(path, original);
    });
    writeFileSync(path, content);
  }
  rollback.move();
}
