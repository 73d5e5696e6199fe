const base = require('../../jest.config.js');

process.env.TEST_PRISMA = '8';
if (!process.env.TEST_DATABASE_URL?.startsWith('postgres')) {
  throw new Error(
    'TEST_DATABASE_URL must name a PostgreSQL server. Run: npm run with-server -- postgresql npm run test:prisma8',
  );
}

/** In these, the client under test is Prisma 8's. Rows are still counted through Prisma 7. */
const SHARED_TESTS = [
  'idempotency/*.test.ts',
  'outbox/{outbox,dead-letters}.test.ts',
  'workflow/{checkout,steps}.test.ts',
  'worker/{worker,status}.test.ts',
  'stock/stock.test.ts',
  'shop/{exactly-once,races,commands,queries,audit,events}.test.ts',
  'faults/matrix-defaults.long.test.ts',
];

/** @type {import('jest').Config} */
module.exports = {
  ...base,
  rootDir: '../..',
  testMatch: ['prisma8/*.check.ts', ...SHARED_TESTS].map((pattern) => `<rootDir>/test/${pattern}`),
  testPathIgnorePatterns: ['/node_modules/'],
};
