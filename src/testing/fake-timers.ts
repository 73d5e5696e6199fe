import { runInThisContext } from 'node:vm';

type TimerFunction = (...args: never[]) => unknown;

/**
 * `jest.useFakeTimers()` also replaces the three functions that defer work without a delay. Prisma batches every query
 * of a transaction through `process.nextTick`, pg's pool uses it to assign connections, and the mariadb driver uses
 * `setImmediate` too, so no query would ever finish. This exempts them, as Jest's `doNotFake` option would.
 */
export function exemptDriversFromFakeTimers(): void {
  if (process.env.JEST_WORKER_ID === undefined) return;
  // Jest fakes only its sandbox's globals, and may have done so already.
  const realGlobal = runInThisContext('globalThis') as typeof globalThis;
  if (realGlobal === globalThis) return;
  bypassFake(process, 'nextTick', realGlobal.process.nextTick);
  bypassFake(globalThis, 'queueMicrotask', realGlobal.queueMicrotask);
  bypassFake(globalThis, 'setImmediate', realGlobal.setImmediate);
  bypassFake(globalThis, 'clearImmediate', realGlobal.clearImmediate);
}

/** Redirects calls of a fake timer, which has a `clock` property, to `realFunction`. A spy is called as usual. */
function bypassFake(owner: object, name: string, realFunction: TimerFunction): void {
  const wrapFunction = (value: TimerFunction): TimerFunction =>
    new Proxy(value, {
      apply: (target, self, args) => Reflect.apply('clock' in target ? realFunction : target, self, args),
    });
  let current = wrapFunction(Reflect.get(owner, name));
  Object.defineProperty(owner, name, {
    configurable: true,
    get: () => current,
    set(value: TimerFunction) {
      current = wrapFunction(value);
    },
  });
}
