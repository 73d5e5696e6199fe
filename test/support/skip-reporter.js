const { relative } = require('node:path');

/** Names the tests that were skipped, and fails a run on PostgreSQL, MySQL or MariaDB that skips any. */
module.exports = class SkipReporter {
  constructor({ testNamePattern, rootDir }) {
    this.filtered = Boolean(testNamePattern);
    this.rootDir = rootDir;
  }

  onRunComplete(_contexts, { testResults }) {
    const skipped = testResults.flatMap((file) =>
      file.testResults
        .filter(({ status }) => status === 'pending')
        .map(({ fullName }) => `  ${relative(this.rootDir, file.testFilePath)}: ${fullName}`),
    );
    if (this.filtered || skipped.length === 0) return;
    const url = process.env.TEST_DATABASE_URL;
    let heading =
      `The embedded database runs one transaction at a time, so ${skipped.length} tests need a server.\n` +
      'Set TEST_DATABASE_URL to run them (see CONTRIBUTING.md):';
    if (url?.startsWith('sqlserver:')) {
      heading = `The fault proxy does not implement SQL Server's protocol, so ${skipped.length} tests did not run:`;
    } else if (url) {
      this.error = new Error('Tests were skipped on a server.');
      heading = 'No test may be skipped on this server, but these were:';
    }
    process.stderr.write(`\n${heading}\n${skipped.toSorted().join('\n')}\n\n`);
  }

  getLastError() {
    return this.error;
  }
};
