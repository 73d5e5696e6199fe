// Type-checks every ts and tsx block of README.md and docs/, each as a module of a Next.js app.
// A block that starts with a comment such as `// app/checkout/actions.ts` is that file to the other
// blocks of its page. The application modules that pages may import are declared in ./app.
// A block that names a file in examples/payments/ is an excerpt of it. Those files are compiled whole, and
// test/payments/guide.test.ts compares the excerpts with them.
import { spawnSync } from 'node:child_process';
import { globSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { generateClient } from '../../scripts/generate';
import { TSC_PATH } from '../../scripts/tsc';
import { emitContract } from '../prisma8/contract';
import { readCodeBlocks } from './code-blocks';
import { findBrokenLinks } from './links';

const root = join(__dirname, '../..');

const SOURCE_FILES = globSync(['examples/payments/*.ts', 'test/payments/fake-*.ts'], { cwd: root }).map(
  (file) => join(root, file),
);

interface Snippet {
  page: string;
  /** The line of the page that holds its opening fence. */
  line: number;
}

function extractSnippets(page: string, directory: string, snippets: Map<string, Snippet>): void {
  for (const { language, code, line, fileName } of readCodeBlocks(page)) {
    if (fileName && SOURCE_FILES.includes(join(root, fileName))) continue;
    const defaultName = `line-${line}.${language === 'tsx' ? 'tsx' : 'ts'}`;
    let file = join(directory, page, fileName ?? defaultName);
    if (snippets.has(file)) file = join(dirname(file), defaultName);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, code);
    snippets.set(file, { page, line });
  }
}

/** Returns the compiler's errors, each with the page and line that it comes from. */
function checkSnippets(
  snippets: Map<string, Snippet>,
  sourceFiles: string[],
  directory: string,
  client: string,
): string[] {
  const compilerOptions = {
    target: 'es2026',
    lib: ['es2026', 'esnext.disposable', 'dom'],
    module: 'preserve',
    moduleDetection: 'force',
    jsx: 'react-jsx',
    types: ['node', 'jest'],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
    paths: {
      orderonce: [join(root, 'src')],
      'orderonce/*': [join(root, 'src/*')],
      '@/generated/prisma/client': [client],
      '@/src/prisma/db': [join(root, 'test/prisma8/typed-client.d.mts')],
      '@/*': [join(__dirname, 'app/*')],
    },
  };
  writeFileSync(
    join(directory, 'tsconfig.json'),
    JSON.stringify({ compilerOptions, files: [...snippets.keys(), ...sourceFiles] }),
  );
  const tsc = spawnSync(process.execPath, [TSC_PATH, '--pretty', 'false'], {
    cwd: directory,
    encoding: 'utf8',
  });
  if (tsc.status === 0) return [];
  return (tsc.stdout + tsc.stderr)
    .trimEnd()
    .split(/\n(?=\S)/)
    .map((error) =>
      error.replace(/^(.*?)\((\d+),\d+\)/, (location, path, line) => {
        const snippet = snippets.get(join(directory, path));
        return snippet ? `${snippet.page}:${snippet.line + Number(line)}` : location;
      }),
    );
}

const client = generateClient('postgresql', { test: true });
const docs = readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' }).filter((name) =>
  name.endsWith('.md'),
);
const requestedPages = process.argv.slice(2);
const pages =
  requestedPages.length > 0
    ? requestedPages
    : ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...docs.map((name) => `docs/${name}`)];
// Prisma 8 is installed only for the pages that use it.
if (pages.flatMap(readCodeBlocks).some(({ code }) => code.includes('@/src/prisma/db'))) emitContract();
const directory = mkdtempSync(join(root, 'generated/docs-'));
try {
  const snippets = new Map<string, Snippet>();
  for (const page of pages) extractSnippets(page, directory, snippets);
  // A module augmentation applies to its whole program, so a block that has one is compiled separately.
  const programs = Map.groupBy(
    snippets,
    ([file]) => /^declare module /m.test(readFileSync(file, 'utf8')) && file,
  );
  const errors = [...programs].flatMap(([isIsolated, files]) =>
    checkSnippets(new Map(files), isIsolated ? [] : SOURCE_FILES, directory, client),
  );
  errors.push(...pages.flatMap(findBrokenLinks));
  for (const error of errors) console.error(error);
  console.log(
    `${snippets.size} blocks in ${pages.length} pages, and ${SOURCE_FILES.length} source files: ${errors.length} errors.`,
  );
  if (errors.length > 0 || !pages.some((page) => readCodeBlocks(page).length > 0)) process.exitCode = 1;
} finally {
  rmSync(directory, { recursive: true });
}
