import { proxyTest, useDatabase } from '../support/database';
import { MATRIX_TIMEOUT_MS, useMatrix } from './matrix';
import { placeOrder, plainRun } from './scenarios';

const db = useDatabase();

describe('with default settings on a plain adapter', () => {
  const matrix = useMatrix({ databases: [db], concurrency: 40, client: { plain: true }, cold: true });

  proxyTest.each([
    ['placeOrder', placeOrder],
    ['once.run', plainRun],
  ])(
    '%s succeeds and is applied once, for every fault at every statement',
    async (_name, scenario) => expect(await matrix(scenario)).toEqual([]),
    MATRIX_TIMEOUT_MS,
  );
});
