import { embedded, proxyTest, useDatabase } from '../support/database';
import { MATRIX_TIMEOUT_MS, useMatrix } from './matrix';
import { MAINTENANCE } from './scenarios';

const databases = Array.from({ length: embedded ? 1 : 12 }, () => useDatabase());
const matrix = useMatrix({ databases, concurrency: databases.length, shop: { timeoutMs: 6000 } });

proxyTest.each(Object.keys(MAINTENANCE))(
  '%s succeeds and is applied once, for every fault at every statement',
  async (name) => expect(await matrix(MAINTENANCE[name])).toEqual([]),
  MATRIX_TIMEOUT_MS,
);
