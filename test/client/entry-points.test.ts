import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

test.each([
  ['next/client', ['next/navigation', 'react', 'uuidv7']],
  ['client', ['uuidv7']],
])('orderonce/%s imports no server code and no Node module', (entryPoint, expectedPackages) => {
  const files = new Set([require.resolve(`../../src/${entryPoint}`)]);
  const packages = new Set<string>();
  for (const file of files) {
    const imports = readFileSync(file, 'utf8').matchAll(/^(?:import|export) (?!type )[^;]*? from '(.+)';/gm);
    for (const [, name] of imports) {
      if (name.startsWith('.')) files.add(require.resolve(join(dirname(file), name)));
      else packages.add(name);
    }
  }
  expect([...packages].sort()).toEqual(expectedPackages);
});
