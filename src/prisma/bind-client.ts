// Creates the `tx` that a callback receives.
import { getModelKey, type Handle, type InternalClient, type PrismaPromise } from './internals';

const PROMISE_METHODS = new Set<unknown>(['then', 'catch', 'finally']);

/** A `tx` that belongs to no transaction, and plain copies of its models. */
interface Template {
  tx: object;
  getModel(key: PropertyKey): object | undefined;
}

const templates = new WeakMap<InternalClient, Template>();

/** `client` as it appears inside the transaction `handle`. */
export function bindClient(client: InternalClient, handle: Handle): object {
  // An extension's method may query through `this`, which only Prisma's own `tx` binds.
  return client._extensions.head
    ? createTransactionClient(client, handle)
    : bindLazily(client._originalClient._appliedParent, handle);
}

function createTransactionClient(client: InternalClient, handle: Handle): InternalClient {
  const tx = client._createItxClient(handle);
  if ('$transaction' in (tx as object)) return tx;
  // Prisma 6 has no nested transactions, and removes the method.
  const $transaction = client._originalClient.$transaction.bind(tx);
  return new Proxy(tx, {
    get: (target, key) => (key === '$transaction' ? $transaction : Reflect.get(target, key)),
  });
}

/**
 * Prisma builds each `tx` and its models anew, which takes a tenth of a short request. This one binds shared
 * models to `handle`, and has Prisma build a `tx` only when another member is used.
 */
function bindLazily(client: InternalClient, handle: Handle): object {
  const template = templates.getOrInsertComputed(client, createTemplate);
  let prismaTx: object | undefined;
  const getPrismaTx = (): object => (prismaTx ??= createTransactionClient(client, handle));
  /** Undefined for a member that `prismaTx` serves. */
  const models = new Map<PropertyKey, object | undefined>();
  const bindModel = (key: PropertyKey): object | undefined => {
    const model = template.getModel(key);
    return model && bindOperations(model, handle, { ...model, $parent: tx });
  };
  const tx: object = new Proxy(template.tx, {
    get: (_, key) => models.getOrInsertComputed(key, bindModel) ?? Reflect.get(getPrismaTx(), key),
    set: (_, key, value) => (models.set(key, undefined), Reflect.set(getPrismaTx(), key, value)),
    defineProperty: (_, key, descriptor) => (
      models.set(key, undefined),
      Reflect.defineProperty(getPrismaTx(), key, descriptor)
    ),
    deleteProperty: (_, key) => Reflect.deleteProperty(getPrismaTx(), key),
    has: (_, key) => Reflect.has(prismaTx ?? template.tx, key),
    ownKeys: () => Reflect.ownKeys(prismaTx ?? template.tx),
    getOwnPropertyDescriptor: (_, key) => Reflect.getOwnPropertyDescriptor(prismaTx ?? template.tx, key),
  });
  return tx;
}

function createTemplate(client: InternalClient): Template {
  const tx = client._createItxClient({ kind: 'itx', id: '' });
  const modelKeys = new Set<PropertyKey>(Object.keys(client._runtimeDataModel.models).map(getModelKey));
  const copies = new Map<PropertyKey, object>();
  const copyModel = (key: PropertyKey): object => ({ ...Reflect.get(tx, key) });
  return {
    tx,
    getModel: (key) => (modelKeys.has(key) ? copies.getOrInsertComputed(key, copyModel) : undefined),
  };
}

/**
 * `source` is a model, or an operation, whose relations are operations too in the fluent API. A proxy's
 * methods are left out of the call site that Prisma shows in an error, so that remains the application's.
 * Assignments go to `target`, so that those to a shared model do not reach other requests.
 */
function bindOperations(source: object, handle: Handle, target = source): object {
  return new Proxy(target, {
    get(_, key) {
      const member: unknown = Reflect.get(target, key);
      const isReplaced = target !== source && member !== Reflect.get(source, key);
      if (
        typeof member !== 'function' ||
        isReplaced ||
        key === 'requestTransaction' ||
        key in Object.prototype
      )
        return member;
      if (PROMISE_METHODS.has(key))
        return (...handlers: []) =>
          (source as PrismaPromise).requestTransaction(handle)[key as 'then'](...handlers);
      return (...args: unknown[]) => bindOperations(member(...args), handle);
    },
  });
}
