import { proxyTest, useDatabase } from '../support/database';
import { MATRIX_TIMEOUT_MS, useMatrix } from './matrix';
import { REQUESTS } from './scenarios';

const matrix = useMatrix({ databases: [useDatabase()], concurrency: 32, shop: { timeoutMs: 12_000 } });

proxyTest.each(Object.keys(REQUESTS))(
  '%s succeeds and is applied once, for every fault at every statement',
  async (name) => expect(await matrix(REQUESTS[name])).toEqual([]),
  MATRIX_TIMEOUT_MS,
);
