// Runs the checkouts in each message from its parent, and kills itself once all have reached their `stopAt` point.
import { createShop } from '../../src';
import { createStripeClient } from '../payments/fake-stripe';
import { createClient } from '../support/create-client';
import { provider, schema } from '../support/environment';
import { defineCheckout } from './checkout';

const shop = createShop({ prisma: createClient(process.argv[2], { schema }), provider });

process.on('disconnect', () => process.exit());
process.on('message', ({ port, carts, stopAt }: any) => {
  let blockedCount = 0;
  const runs = carts.map((cart, index) => {
    // Each checkout blocks at its own point, so that one SIGKILL interrupts all of them.
    const onCheckpoint = (point) => {
      if (point !== stopAt?.[index]) return undefined;
      if (++blockedCount === carts.length) process.kill(process.pid, 'SIGKILL');
      return new Promise(() => {});
    };
    return defineCheckout(shop, createStripeClient(port, 4), { onCheckpoint }).run(cart, {
      requestId: cart.sku,
    });
  });
  void Promise.all(runs).then((outcomes) => process.send!(outcomes));
});
process.send!('ready');
