import { spawnSync } from 'node:child_process';
import { generateClient } from '../../scripts/generate';
import { TSC_PATH } from '../../scripts/tsc';

function compileFiles(...files: string[]): object {
  generateClient('postgresql', { test: true });
  const options =
    '--ignoreConfig --noEmit --strict --skipLibCheck --module node20 --target es2026 --types node';
  const compiler = [TSC_PATH, ...options.split(' '), ...files.map((file) => require.resolve(file))];
  const { stdout, status } = spawnSync(process.execPath, compiler, { encoding: 'utf8' });
  return { stdout, status };
}

test("tx has the application's types, results and refusals are inferred, and only what can be stored compiles", () => {
  const files = ['./types.check.ts', '../stock/types.check.ts', '../worker/types.check.ts'];
  expect(compileFiles(...files)).toEqual({ stdout: '', status: 0 });
}, 300_000);

test('enqueue and handlers agree with the declared topics', () => {
  expect(compileFiles('../worker/typed-topics.check.ts')).toEqual({ stdout: '', status: 0 });
}, 300_000);
