// Each cycle's callback schedules the next cycle. Prints how many early contexts are still reachable at the end.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createOnce } from '../../src';
import { createClient } from '../support/create-client';
import { schema } from '../support/environment';

const CYCLE_COUNT = 60;
const prisma = createClient(process.argv[2]!, { schema, size: 1 });
const once = createOnce({ prisma });
const contexts: WeakRef<object>[] = [];

async function poll(): Promise<void> {
  if (contexts.length === CYCLE_COUNT) {
    await nextTurn();
    globalThis.gc!();
    // The pool's socket and the first compiled queries retain the context of the first cycle.
    console.log(contexts.slice(2, -5).filter((context) => context.deref()).length);
    return prisma.$disconnect();
  }
  const ended = Promise.withResolvers<void>();
  await once.run({ operation: 'poll', input: null }, async (context) => {
    contexts.push(new WeakRef(Reflect.get(context, Symbol.for('orderonce.request')).tx));
    context.enqueue('polled', null);
    await prisma.$transaction(async () => {
      await prisma.account.count();
      void ended.promise.then(() => setImmediate(poll));
    });
  });
  ended.resolve();
}

void poll();
