const { availableParallelism } = require('node:os');

/** These do not depend on the server, so they run only on the embedded database. */
const WITHOUT_SERVER = [
  'cli/(arguments|env-file)\\.',
  'prisma/schema-parser\\.',
  'cli/init\\.',
  'demo/',
  'client/(entry-points|state-machine|storage)\\.',
  'next/(action-session|call-action|whole-number)\\.',
  'once/types\\.',
  'scheduling/deadlock-gate\\.',
  'dialects/sqlserver-',
  'testing/lock-directory\\.',
  'testing/overlap\\.',
  'testing/test-database\\.',
];

/** These put a fake host in front of PostgreSQL, or use PostgreSQL-only features. */
const POSTGRESQL_ONLY = [
  'hosts/',
  'dialects/prepared\\.',
  'tenants/schemas\\.',
  'tenants/row-level-security\\.',
  'worker/pg-boss\\.',
];

/** These need the fault proxy, or SQL that is written for the other databases. */
const NOT_ON_SQL_SERVER = [
  'scheduling/(slowness|locked-table)\\.',
  'dialects/tls\\.',
  'faults/last-packet\\.',
];

/** The quick tests of behaviour that is specific to a store or a server. */
const STORE_TESTS =
  'idempotency/|outbox/|shop/(audit|erase-customer|events|exactly-once|locations|queries|races)|stock/stock|worker/status|workflow/operations';

/**
 * PostgreSQL runs every test. In CI, each of these configurations differs from it in one way, and runs the quick and
 * the long tests that the difference affects.
 */
const CI_SELECTIONS = {
  embedded: { quick: '', long: WITHOUT_SERVER.join('|') },
  portable: { quick: `${STORE_TESTS}|tenants/`, long: 'faults/matrix-defaults' },
  schema: {
    quick:
      'dialects/setup|idempotency/lock-key|shop/(audit|queries)|stock/stock|worker/status|workflow/operations',
    long: 'cli/operations',
  },
  mariadb: {
    quick: `${STORE_TESTS}|dialects/|faults/|prisma/routing|shop/group-commit|transaction/`,
    long: 'faults/matrix-defaults|upgrade/|cli/repair|stock/races|scheduling/contention',
  },
  mysql: { quick: `${STORE_TESTS}|dialects/`, long: 'upgrade/workflows|dialects/tls' },
};

const { TEST_DATABASE_URL: url, TEST_STORE, TEST_SCHEMA, TEST_ENGINE, TEST_PRISMA } = process.env;
// The upgrade tests need a server.
const ignored = url
  ? [...WITHOUT_SERVER, ...(url.startsWith('postgres') ? [] : POSTGRESQL_ONLY)]
  : ['upgrade/'];
if (url?.startsWith('sqlserver')) ignored.push(...NOT_ON_SQL_SERVER);
// It runs EXPLAIN on the tuned store's statements, as logged through a driver adapter.
if (url?.startsWith('sqlserver') || TEST_STORE === 'portable' || TEST_PRISMA === '6')
  ignored.push('outbox/query-plans\\.');
const setup = TEST_SCHEMA ? 'schema' : (TEST_STORE ?? TEST_ENGINE ?? (url ? undefined : 'embedded'));
const selection = process.env.CI && CI_SELECTIONS[setup];
if (selection) ignored.push(`(?!${selection.long}).*\\.long\\.`, `(?!${selection.quick}|.*\\.long\\.)`);

/** @type {import('jest').Config} */
module.exports = {
  roots: ['<rootDir>/src', '<rootDir>/test'],
  testMatch: ['<rootDir>/test/**/*.test.ts?(x)'],
  testPathIgnorePatterns: ignored.map((path) => `<rootDir>/test/${path}`),
  transform: {
    '\\.(tsx?|js)$': [
      '@swc/jest',
      { jsc: { target: 'esnext', transform: { react: { runtime: 'automatic' } } } },
    ],
  },
  // jest loads an ES module only with a flag, so the test dependencies that have no CommonJS build are transformed.
  transformIgnorePatterns: [
    '/node_modules/(?!(fast-check|pure-rand|p-queue-9|p-timeout|hono)/)',
    '/generated/.*\\.js$',
  ],
  moduleNameMapper: {
    '^orderonce$': '<rootDir>/src',
    '^orderonce/(testing|http|next|client)$': '<rootDir>/src/$1',
  },
  globalSetup: '<rootDir>/test/support/global-setup.ts',
  reporters: ['<rootDir>/test/support/skip-reporter.js', 'default'],
  testTimeout: 60_000,
  // Tests are mostly I/O-bound, so two workers help even on two cores. More than four would exhaust a server's connections.
  maxWorkers: Math.min(4, Math.max(2, availableParallelism() - 1)),
};
