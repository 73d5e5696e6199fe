import { mapRange } from '../shop/catalogue';
import { addItem, createStockCalls, createLine, readStock } from '../stock/items';
import { proxyTest } from '../support/database';
import { CARD, DECLINED_CARD } from './fake-stripe';
import { HOUR_MS, OUTCOME_UNKNOWN, usePayments } from './support';

let fakeStripe, item, amountMinor;

const fixture = usePayments((once) => ({
  '@/lib/prisma': { once, stock: createStockCalls(once).stock },
  '@/lib/prices': { calculateTotal: async () => ({ amountMinor, currency: 'USD' }) },
}));
const { db, drainRefunds, listRefunds } = fixture;

beforeEach(async () => {
  ({ fakeStripe } = fixture);
  await db.prisma.booking.deleteMany();
  item = await addItem(db.prisma, { stock: 5 });
  amountMinor = 1000;
});

const readState = async () => ({
  statuses: (await db.prisma.booking.findMany()).map(({ status }) => status).sort(),
  stock: (await readStock(db.prisma, item))[0],
  chargeCount: fakeStripe.charges.length,
});

describe('stock taken before the payment', () => {
  const runCheckout = (card = CARD, quantity = 2) =>
    fixture.recipes.bookAndPay.run(
      { lines: [createLine(item, quantity)], card },
      { requestId: item.code, scope: 42 },
    );

  test('resume finishes a charge whose response was lost, and a later replay sends no request', async () => {
    fakeStripe.shouldDropResponse = () => true;
    await expect(runCheckout()).rejects.toMatchObject(OUTCOME_UNKNOWN);
    expect(await readState()).toEqual({ statuses: ['held'], stock: 3, chargeCount: 1 });

    fakeStripe.shouldDropResponse = () => false;
    expect(await fixture.recipes.bookAndPay.resume()).toMatchObject({ finished: 1, failed: 0, dead: 0 });
    const requestCount = fakeStripe.statusCodes.length;
    fakeStripe.advanceTime(48 * HOUR_MS);
    expect(await runCheckout()).toMatchObject({
      replayed: true,
      value: { paymentId: fakeStripe.charges[0].id },
    });
    expect(fakeStripe.statusCodes).toHaveLength(requestCount);
    expect(await readState()).toEqual({ statuses: ['paid'], stock: 3, chargeCount: 1 });
  });

  test('insufficient stock creates no booking and sends no request', async () => {
    expect(await runCheckout(CARD, 6)).toMatchObject({ error: { code: 'insufficient_stock' } });
    expect([await readState(), fakeStripe.statusCodes]).toEqual([
      { statuses: [], stock: 5, chargeCount: 0 },
      [],
    ]);
  });

  test('a free booking is paid without a request', async () => {
    amountMinor = 0;
    expect(await runCheckout()).toMatchObject({ value: { paymentId: null } });
    expect([await readState(), fakeStripe.statusCodes]).toEqual([
      { statuses: ['paid'], stock: 3, chargeCount: 0 },
      [],
    ]);
  });

  describe.each(['before', 'after'] as const)("with a connection lost %s each write's COMMIT", (when) => {
    async function runWithFaults(card) {
      const proxy = await db.proxy();
      fixture.bindRecipes(db.shop({ prisma: db.connect({ url: proxy.url }) }));
      const faults = [proxy.inject({ match: 'COMMIT', when })];
      fakeStripe.onExecute = () => faults.push(proxy.inject({ match: 'COMMIT', when }));
      const outcome = await runCheckout(card);
      expect(faults.map(({ fired }) => fired)).toEqual([true, true]);
      return outcome;
    }

    proxyTest('an accepted card makes one booking and one charge', async () => {
      expect(await runWithFaults(CARD)).toMatchObject({ ok: true });
      expect(await readState()).toEqual({ statuses: ['paid'], stock: 3, chargeCount: 1 });
    });

    proxyTest('a declined card restores the stock once', async () => {
      expect(await runWithFaults(DECLINED_CARD)).toMatchObject({ error: { code: 'declined' } });
      expect(await readState()).toEqual({ statuses: ['declined'], stock: 5, chargeCount: 0 });
    });
  });
});

describe('stock taken after the payment', () => {
  const createBooking = async () => (await db.prisma.booking.create({ data: { status: 'unpaid' } })).id;

  /** Pays for 3 units, and reports the payment twice. Returns the ids of the payments that were not accepted. */
  async function payBookings(bookingIds: number[]): Promise<string[]> {
    const rejectedIds = await mapRange(bookingIds.length, async (index) => {
      const intent = await fixture.stripe.paymentIntents.create({ amount: 1000, currency: 'usd' });
      const { id } = fakeStripe.confirmInBrowser(intent.client_secret);
      const outcomes = await mapRange(2, () =>
        fixture.recipes.acceptPayment(id, bookingIds[index], [createLine(item, 3)]),
      );
      expect(outcomes).toMatchObject([{ ok: true }, { ok: true, value: outcomes[0].value }]);
      return outcomes[0].value ? [] : [id];
    });
    await drainRefunds();
    return rejectedIds.flat();
  }

  test('of two paid bookings for the last units, one gets the stock and the other is refunded', async () => {
    const [rejectedId] = await payBookings(await mapRange(2, createBooking));
    expect(await readState()).toEqual({ statuses: ['paid', 'sold_out'], stock: 2, chargeCount: 2 });
    expect(listRefunds()).toEqual([[rejectedId, 1000]]);
  });

  test('a second payment for one booking is refunded, and takes no stock', async () => {
    await db.prisma.item.update({ where: { id: item.id }, data: { stock: 6 } });
    const bookingId = await createBooking();
    const [rejectedId] = await payBookings([bookingId, bookingId]);
    expect(await readState()).toEqual({ statuses: ['paid'], stock: 3, chargeCount: 2 });
    expect(listRefunds()).toEqual([[rejectedId, 1000]]);
  });
});
