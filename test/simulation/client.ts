// One client process: it runs the calls that its parent sends, and replies to each.
import { createShop } from '../../src';
import { createSleepSql } from '../scheduling/slow-sql';
import { createClient } from '../support/create-client';
import { getProvider } from '../support/create-database';
import { defineCardCheckout, defineTopUp } from './card-checkout';
import { getRequestKey, getOperation, TOP_UP, type Call } from './history';

const { url, schema, store, timeoutMs, groupCommit, providerPort } = JSON.parse(process.argv[2]!);
const prisma = createClient(url, { schema, size: 12 });
const shop = createShop({
  prisma,
  provider: getProvider(url),
  timeoutMs,
  groupCommit,
  ...(store && { store }),
});
const workflow = defineCardCheckout(shop, providerPort);
const topUp = defineTopUp(shop, providerPort);

/** As an operator would, once the deploy that renamed a call has been rolled back. */
async function retryDeadCheckouts(): Promise<void> {
  const { retried } = await shop.once.retryDeadLetters({ topic: 'checkout' });
  if (retried > 0) await sendToParent({ event: 'renamed steps detected' });
}

const runCardCheckout = ({ input, requestId, scope }: Call): Promise<unknown> =>
  workflow.run(input, { requestId, scope }).catch(async (error) => {
    if (/dead letter|recorded step/.test(error.message)) await retryDeadCheckouts();
    throw error;
  });

const sendToParent = (message: object): Promise<unknown> =>
  new Promise((resolve) => process.send!(message, resolve));

function runCheckout({ input, requestId, scope, slowMs }: Call): Promise<unknown> {
  const key = getRequestKey({ scope, requestId });
  const { declined, ...order } = input;
  return shop.once.run({ operation: 'checkout', input, requestId, scope }, async (context) => {
    if (slowMs) await context.tx.$queryRawUnsafe(createSleepSql(slowMs, getProvider(url)));
    // The name is unique, so a callback that ran again after its COMMIT would throw.
    await context.tx.account.create({
      data: { name: Buffer.from(key).toString('hex'), notes: { create: { text: key } } },
    });
    const placed = await shop.within(context).placeOrder(order);
    if (!placed.ok) return context.refuse(placed.error);
    context.enqueue('confirmation', { key, orderId: placed.value.id });
    return declined
      ? context.refuse({ code: 'declined', message: 'The card was declined.' })
      : { order: placed.value };
  });
}

function executeCall(call: Call): Promise<unknown> {
  const { name, input, requestId, scope } = call;
  switch (name) {
    case 'checkout':
      return input.byCard ? runCardCheckout(call) : runCheckout(call);
    case TOP_UP:
      return topUp.run(null, { requestId });
    case 'resume':
      return retryDeadCheckouts().then(() => workflow.resume({ limit: 10 }));
    case 'abandon':
      return shop.once.abandon({ operation: getOperation(input), requestId: requestId!, scope });
    case 'prune':
      return shop.once.prune({ before: new Date(input) });
    case 'drainOutbox':
      return shop.once.drainOutbox(
        async ({ id, payload }) => void (await sendToParent({ delivery: { id, payload } })),
        { topics: 'all' },
      );
    case 'releaseExpired':
      return shop.releaseExpired({ limit: 20 });
    case 'getStock':
      return shop.getStock(input.sku, { location: input.location });
    case 'audit':
      return shop.audit();
    default:
      return Reflect.get(shop, name).call(shop, input, { requestId, scope });
  }
}

process.on('disconnect', () => process.exit(0));
process.on('message', ({ callId, call }: { callId: number; call: Call }) => {
  executeCall(call).then(
    (value) => sendToParent({ callId, value }),
    (error) => sendToParent({ callId, error: { code: error?.code, message: String(error?.stack ?? error) } }),
  );
});
void sendToParent({ ready: true });
