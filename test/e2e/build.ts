import { join } from 'node:path';
import { buildExample } from '../../scripts/example';

export const buildDirectory = join(__dirname, '../../.data/e2e');

/** Builds the example, with extra pages for the cases that it does not cover. */
export default function build(): void {
  if (!process.env.E2E_SKIP_BUILD)
    buildExample(buildDirectory, { extraPagesDirectory: join(__dirname, 'pages') });
}
