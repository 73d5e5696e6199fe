import { createStockedProduct, getStockTotals } from '../shop/catalogue';
import { useDatabase } from '../support/database';
import { createStripeClient, FakeStripe } from './fake-stripe';

export const HOUR_MS = 3_600_000;
export const OUTCOME_UNKNOWN = { code: 'outcome_unknown' };

process.env.APP_URL = 'https://shop.test';
process.env.STRIPE_WEBHOOK_SECRET = 'whsec_test';

/** Implements `@/lib/payment-table` on the test application's models. */
export const paymentTable = {
  savePayment: (tx, orderId, text) =>
    tx.account.create({ data: { name: orderId, notes: { create: { text } } } }),
  getPaymentId: async (tx, name) => (await tx.note.findFirst({ where: { account: { name } } }))?.text ?? null,
};

/** Evaluates the recipes in `fileNames` with `modules` as the application's modules, and merges their exports. */
function loadRecipes(fileNames: string[], modules: Record<string, object>): any {
  // The recipes' `instanceof` checks must see the classes that the tests use.
  const sharedModules = { orderonce: require('../../src'), stripe: require('stripe') };
  const exports = {};
  jest.resetModules();
  for (const [name, module] of Object.entries({ ...sharedModules, ...modules }))
    jest.doMock(name, () => module, { virtual: true });
  for (const fileName of fileNames) Object.assign(exports, require(`../../examples/payments/${fileName}`));
  return exports;
}

/** Creates for each test a fake Stripe, a product with 5 units in stock, and the recipes bound to both. */
export function usePayments(getExtraModules: (once: any) => Record<string, object> = () => ({})) {
  const db = useDatabase();
  const fixture = {
    db,
    shop: undefined as any,
    recipes: undefined as any,
    stripe: undefined as unknown as ReturnType<typeof createStripeClient>,
    fakeStripe: undefined as unknown as FakeStripe,
    sku: '',

    /** Rebinds the recipes to `shop`, such as one behind a fault proxy. */
    bindRecipes(shop) {
      const fileNames = [
        'card-checkout',
        'browser-checkout',
        'orders',
        'webhook',
        'refunds',
        'own-tables',
        'stripe-errors',
      ];
      fixture.recipes = loadRecipes(fileNames, {
        '@/lib/shop': { shop, prisma: shop.once.prisma },
        '@/lib/prisma': { once: shop.once },
        '@/lib/prices': {},
        '@/lib/stripe': { stripe: fixture.stripe },
        '@/lib/payment-table': paymentTable,
        ...getExtraModules(shop.once),
      });
    },

    getOrderStatus: async (id) => (await db.prisma.order.findUniqueOrThrow({ where: { id } })).status,
    getOnHand: async () => (await getStockTotals(db.prisma, fixture.sku)).onHand,
    listRefunds: () =>
      fixture.fakeStripe.refunds.map(({ payment_intent, amount }) => [payment_intent, amount]),

    async expireHolds() {
      const where = { status: 'pending', lines: { some: { sku: fixture.sku } } };
      await db.prisma.order.updateMany({ where, data: { holdExpiresAt: new Date(0) } });
    },

    /** Delivers every pending message, skipping its backoff. */
    async drainRefunds(options = {}) {
      await db.prisma.outboxMessage.updateMany({ data: { availableAt: new Date(0) } });
      const { sendRefund, escalateRefundFailure } = fixture.recipes;
      const handlers = { refund: sendRefund, 'refund.failed': escalateRefundFailure };
      return fixture.shop.once.drainOutbox((message) => handlers[message.topic](message), {
        topics: Object.keys(handlers),
        ...options,
      });
    },

    /** Signs `event`, posts it to the webhook, and returns the status code. */
    async deliverEvent(event: object, signatureOptions = {}): Promise<number> {
      const payload = JSON.stringify(event);
      const secret = process.env.STRIPE_WEBHOOK_SECRET!;
      const signature = fixture.stripe.webhooks.generateTestHeaderString({
        payload,
        secret,
        ...signatureOptions,
      });
      const init = { method: 'POST', body: payload, headers: { 'Stripe-Signature': signature } };
      return (await fixture.recipes.POST(new Request('https://shop.test/api/stripe', init))).status;
    },

    /** Delivers the events that Stripe has emitted since the last call, and expects a 200 for each. */
    async deliverEvents(order: 'in order' | 'reversed' = 'in order') {
      const events = fixture.fakeStripe.events.splice(0);
      expect(events).not.toEqual([]);
      for (const event of order === 'reversed' ? events.toReversed() : events)
        expect(await fixture.deliverEvent(event)).toBe(200);
    },
  };

  beforeAll(() => void (fixture.shop = db.shop()));
  beforeEach(async () => {
    await db.prisma.outboxMessage.deleteMany();
    fixture.fakeStripe = await new FakeStripe().start();
    fixture.stripe = createStripeClient(fixture.fakeStripe.port);
    fixture.sku = await createStockedProduct(fixture.shop, 5);
    fixture.bindRecipes(fixture.shop);
  });
  afterEach(() => fixture.fakeStripe.stop());
  return fixture;
}
