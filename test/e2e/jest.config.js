const { transform, moduleNameMapper } = require('../../jest.config');

/** @type {import('jest').Config} */
module.exports = {
  rootDir: '../..',
  roots: ['<rootDir>/src', '<rootDir>/test'],
  testMatch: ['<rootDir>/test/e2e/*.e2e.ts'],
  transform,
  moduleNameMapper,
  globalSetup: '<rootDir>/test/e2e/build.ts',
  // Each file runs a server and a browser.
  maxWorkers: 1,
  testTimeout: 90_000,
  verbose: true,
};
