import { join } from 'node:path';

/** The path of the TypeScript compiler's CLI, which its package does not export. */
export const TSC_PATH: string = join(require.resolve('typescript/package.json'), '../bin/tsc');
