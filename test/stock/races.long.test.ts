import { ISOLATION_LEVELS } from '../../src/store/driver';
import { serverTest, useDatabase } from '../support/database';
import { addItem, createStockCalls, createLine, createOnceForClient, CLIENT_KINDS, readStock } from './items';

const db = useDatabase();
const createItem = (stock) => addItem(db.prisma, { stock });
const mapRange = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

describe.each(CLIENT_KINDS)('on a %s client', (clientKind) => {
  const retries: string[] = [];
  let once, take, stock;
  beforeAll(() => {
    const onEvent = (event) => event.type === 'retry' && retries.push(event.reason);
    ({ take, stock } = createStockCalls(
      (once = createOnceForClient(db, clientKind, { onEvent, timeoutMs: 55_000 })),
    ));
  });
  afterAll(() => once.prisma.$disconnect());

  serverTest.each(ISOLATION_LEVELS)('forty buyers for five units get five, at %s', async (isolationLevel) => {
    const [scarce, plenty] = [await createItem(5), await createItem(100)];
    // Every other basket has a second line, and each buyer has a snapshot from before its take.
    const outcomes = await mapRange(40, (index) =>
      once.run({ operation: 'buy', input: null, isolationLevel }, async (context) => {
        await context.tx.account.count();
        return stock.within(context).take([createLine(scarce), ...(index % 2 ? [createLine(plenty)] : [])]);
      }),
    );
    const sold = outcomes.filter(({ value }) => value.ok).map(({ value }) => value.value);
    expect(sold.map(([{ left }]) => left).toSorted()).toEqual([0, 1, 2, 3, 4]);
    const twoLineCount = sold.filter((changes) => changes.length === 2).length;
    expect(await readStock(db.prisma, scarce, plenty)).toEqual([0, 100 - twoLineCount]);
  });

  serverTest('baskets in opposite orders do not deadlock', async () => {
    const rows = await mapRange(4, () => createItem(20));
    const lines = rows.map((row) => createLine(row));
    retries.length = 0;
    await mapRange(20, (index) => take(index % 2 ? lines : lines.toReversed()));
    expect(retries).not.toContain('conflict');
    expect(await readStock(db.prisma, ...rows)).toEqual([0, 0, 0, 0]);
  });
});
