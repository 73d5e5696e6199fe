import { transformSync } from '@swc/core';
import { compileFunction } from 'node:vm';
import { readCodeBlocks } from './code-blocks';

/** Runs the block of `page` that is named `name`, and returns its exports. `modules` stubs its imports. */
export function loadBlock(page: string, name: string, modules: Record<string, unknown> = {}): any {
  const { code } = readCodeBlocks(page).find((block) => block.fileName === name)!;
  const options = {
    jsc: { parser: { syntax: 'typescript' }, target: 'esnext' },
    module: { type: 'commonjs' },
  } as const;
  const exports = {};
  compileFunction(transformSync(code, options).code, ['exports', 'require'])(
    exports,
    (id) => modules[id] ?? require(id),
  );
  return exports;
}
