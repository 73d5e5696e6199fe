import type { EventEmitter } from 'node:events';
import { getProcessSingleton } from '../core/process-wide';
import type { AdapterFactory } from './internals';

interface PgAdapter {
  underlyingDriver(): EventEmitter;
  startTransaction(...args: unknown[]): Promise<unknown>;
}

const patched = getProcessSingleton('pgErrorListeners', () => new WeakSet<object>());

function patchOnce(target: object, patch: () => void): void {
  if (!patched.has(target)) patch();
  patched.add(target);
}

/**
 * pg's pool removes its `error` listener as it lends a client, and Prisma adds its own a microtask later. If the
 * server ends the session in between, the unhandled event ends the process. This adds a permanent listener.
 * It patches the adapter's class, because the instance of a client that has already connected is private.
 */
export async function listenForPoolErrors(factory: AdapterFactory | undefined): Promise<void> {
  if (factory?.adapterName !== '@prisma/adapter-pg') return;
  // This opens no connection. It is not disposed, which could end a pool that the application passed in.
  const prototype: PgAdapter = Object.getPrototypeOf(await factory.connect());
  const { startTransaction } = prototype;
  const addListener = (client: EventEmitter): void => patchOnce(client, () => client.on('error', () => {}));
  patchOnce(prototype, () => {
    prototype.startTransaction = function (this: PgAdapter, ...args) {
      const pool = this.underlyingDriver();
      patchOnce(pool, () => pool.on('acquire', addListener));
      return startTransaction.apply(this, args);
    };
  });
}
