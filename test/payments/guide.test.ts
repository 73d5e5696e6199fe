import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readCodeBlocks } from '../docs/code-blocks';

test.each(readCodeBlocks('docs/guides/payments.md'))(
  'the block at line $line is an excerpt of $fileName',
  ({ code, fileName }) => {
    const source = readFileSync(join(__dirname, '../..', fileName!), 'utf8').replaceAll('\r\n', '\n');
    expect(source).toContain(code.slice(code.indexOf('\n') + 1));
  },
);
