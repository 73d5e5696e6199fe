import { OrderOnceError } from '../core/errors';
import type { Provider } from '../store/driver';
import type { Store } from '../store/store';
import type { Table } from '../store/table';
import { findCallback } from '../transaction/callback';
import type { Client, ClientStoreContext } from '../transaction/client';
import type { ModelContext } from './client-models';
import { ClientApiStore } from './client-store';
import { PrismaDriver } from './driver';
import {
  assertInternals,
  createUnsupportedClientError,
  getModelKey,
  listExtensions,
  type InternalClient,
} from './internals';
import { findAttemptOf } from './routing';
import { getPrisma8Client, isPrisma8Client } from './v8/client';
import { getBaseTransaction } from './verify-routing';

type Delegate = Record<string, (args: object) => Promise<never>>;

const STORE_OPERATIONS = ['findMany', 'count', 'groupBy', 'createMany', 'updateMany', 'deleteMany'];

const drivers = new WeakMap<InternalClient, PrismaDriver>();

const getDelegate = (client: object, { name }: Table): Delegate => Reflect.get(client, getModelKey(name));

/** Whether a subclass, an assignment or a proxy has put other code in place of Prisma's `$transaction`. */
function isTransactionReplaced({ $transaction, _originalClient: root }: InternalClient): boolean {
  const base = getBaseTransaction(root);
  return root.$transaction !== base || ($transaction !== base && $transaction?.name !== `bound ${base.name}`);
}

/** `prisma` may be a proxy that picks a tenant's client, so the returned function is called in each caller's context. */
export function createClientGetter(prisma: object, provider: Provider | undefined): () => Client {
  // Two clients share `_extensions` only if they are one client with the same extensions.
  const clients = new WeakMap<object, Map<boolean, Client>>();
  const getApplicationClient = (identity: object): Client => {
    const variants = clients.getOrInsertComputed(identity, () => (assertInternals(prisma), new Map()));
    // A proxy may give one caller the bare client, and the next a wrapper of the same client.
    const given = prisma as InternalClient;
    const isReplaced = isTransactionReplaced(given);
    return variants.getOrInsertComputed(isReplaced, () => new ApplicationClient(given, isReplaced));
  };
  return () => {
    const identity = (prisma as InternalClient)._extensions;
    if (!identity && !isPrisma8Client(prisma))
      throw createUnsupportedClientError('it has no member _extensions');
    const client = identity ? getApplicationClient(identity) : getPrisma8Client(prisma);
    if (provider === undefined || provider === client.driver.provider) return client;
    const message = `provider is '${provider}', but the Prisma client was generated for ${client.driver.provider}.`;
    throw new OrderOnceError('invalid_input', message);
  };
}

/** A client of Prisma 6 or 7. */
class ApplicationClient implements Client {
  readonly root: InternalClient;
  readonly driver: PrismaDriver;
  readonly hasQueryExtension: boolean;
  readonly hasCustomTransaction: boolean;
  private readonly given: InternalClient;
  private readonly isExtended: boolean;
  /** The client to call `$transaction` on. It is the root's own if `given` only forwards the call to that. */
  private readonly opener: InternalClient;

  /** A client with the extensions of `given`, and no proxy in front of it. */
  private readonly unwrapped: InternalClient;
  private readonly wrappedDelegates = new WeakMap<Delegate, boolean>();

  constructor(given: InternalClient, isReplaced: boolean) {
    const root = given._originalClient;
    const extensions = listExtensions(given);
    this.given = given;
    this.root = root;
    this.driver = drivers.getOrInsertComputed(root, () => new PrismaDriver(root));
    this.isExtended = extensions.length > 0;
    this.hasQueryExtension = extensions.some(({ query }) => query && Object.keys(query).length > 0);
    this.hasCustomTransaction = isReplaced || extensions.some(({ client }) => client?.$transaction);
    this.opener = !this.isExtended && given.$transaction === root.$transaction ? root._appliedParent : given;
    this.unwrapped = this.isExtended
      ? Object.create(root, { _extensions: { value: given._extensions } }).$extends({})
      : root._appliedParent;
  }

  isIntercepted(table: Table): boolean {
    if (!table.extensible) return false;
    if (this.hasQueryExtension) return true;
    // Prisma caches each delegate. A proxy that filters queries returns another object.
    const [delegate, expected] = [getDelegate(this.given, table), getDelegate(this.unwrapped, table)];
    if (!this.isExtended || !delegate) return delegate !== expected;
    if (delegate !== getDelegate(this.given, table)) return true;
    // An extended client's own delegate cannot be reached behind a proxy, so the methods' source is compared.
    return this.wrappedDelegates.getOrInsertComputed(delegate, () =>
      STORE_OPERATIONS.some((name) => String(delegate[name]) !== String(expected[name])),
    );
  }

  bindTransaction(work: (tx: object) => Promise<unknown>): Promise<unknown> {
    this.assertSameRoot(this.opener);
    const { attempt } = findCallback(this.root)!;
    return this.opener.$transaction((tx: InternalClient) => {
      if (this.hasCustomTransaction && findAttemptOf(tx) !== attempt) {
        const message =
          "The client's own $transaction began no transaction, or began one on another client or in another " +
          "caller's async context. It must call Prisma's $transaction on the same client, and not through a queue.";
        throw new OrderOnceError('invalid_input', message);
      }
      return work(tx);
    });
  }

  runCallback<Result>(work: () => Result): Result {
    return work();
  }

  createStore(context: ClientStoreContext): Store {
    const callModel: ModelContext['callModel'] = (table, operation, args, isIntercepted) => {
      const client = isIntercepted ? this.given : this.root._appliedParent;
      this.assertSameRoot(client);
      const call = (): Promise<never> => getDelegate(client, table)[operation]!(args);
      return context.runCall(call, isIntercepted ? `${table.name}.${operation}` : undefined);
    };
    const isIntercepted = (table: Table): boolean => this.isIntercepted(table);
    return new ClientApiStore({ ...context, callModel, isIntercepted });
  }

  private assertSameRoot(client: InternalClient): void {
    if (client._originalClient === this.root) return;
    const message =
      'prisma is a proxy that changed to another client during a call. Select the client from an AsyncLocalStorage, ' +
      'not from a shared variable.';
    throw new OrderOnceError('invalid_input', message);
  }
}
