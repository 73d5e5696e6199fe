import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';

export interface CodeBlock {
  language: string;
  code: string;
  /** The line of the page that holds its opening fence. */
  line: number;
  /** The file that its first line names, as in `// app/checkout/actions.ts`. */
  fileName: string | undefined;
}

const FENCE = /^( *)```(ts|tsx|typescript)\b.*\n([^]*?)^\1```/gm;

/** The TypeScript blocks of a Markdown page of this repository. */
export function readCodeBlocks(page: string): CodeBlock[] {
  const text = readFileSync(resolve(__dirname, '../..', page), 'utf8').replaceAll('\r\n', '\n');
  return Array.from(text.matchAll(FENCE), ({ 2: language, 3: code, index }) => ({
    language: language!,
    code: code!,
    line: text.slice(0, index).split('\n').length,
    fileName: /^\s*\/\/ (\S+\.tsx?)\n/.exec(code!)?.[1],
  }));
}
