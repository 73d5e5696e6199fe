import { mkdtempDisposableSync, readFileSync, type DisposableTempDir } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';

/** Where the user ran the command. `loadProject` may change the working directory to a workspace package. */
export const INITIAL_DIRECTORY: string = process.cwd();

export const formatPath = (path: string, from: string = INITIAL_DIRECTORY): string =>
  relative(from, path).replaceAll('\\', '/') || '.';

export const quoteShellArgument = (argument: string): string =>
  /^[\w./-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", "'\\''")}'`;

/** Reads UTF-8. Unlike `readFileSync`, `TextDecoder` drops a byte order mark. */
export const readText = (file: string): string => new TextDecoder().decode(readFileSync(file));

export const createTemporaryDirectory = (): DisposableTempDir =>
  mkdtempDisposableSync(join(tmpdir(), 'orderonce-'));
