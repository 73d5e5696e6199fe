const { transform, moduleNameMapper } = require('../../jest.config');

/** @type {import('jest').Config} */
module.exports = {
  rootDir: '../..',
  roots: ['<rootDir>/src', '<rootDir>/test'],
  testMatch: ['<rootDir>/test/cluster/*.cluster.ts'],
  transform,
  moduleNameMapper,
  // Each file starts servers of its own, and some measure how long others wait.
  maxWorkers: 1,
  testTimeout: 300_000,
  verbose: true,
};
