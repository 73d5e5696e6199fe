// The undocumented members of Prisma Client 6 and 7 that this directory uses. The public API cannot tell two
// clients apart behind a proxy, list a client's extensions, or put a query in a given transaction.
import { OrderOnceError } from '../core/errors';

/** What Prisma passes along with each operation of an interactive (`itx`) or a batch transaction. */
export interface Handle {
  kind: 'itx' | 'batch';
  id: string;
  /** What each operation of a batch awaits before it is sent. */
  lock?: Promise<void>;
}

export interface PrismaPromise extends Promise<unknown> {
  requestTransaction(handle: Handle): Promise<unknown>;
}

export interface RequestParams {
  action: string;
  /** For a raw query that has passed the extensions: its SQL, and its values as JSON. */
  args: { query: string; parameters: { values: string } };
  transaction?: Handle;
}

export interface TransactionParams {
  options?: { isolationLevel?: string };
}

interface ExtensionNode {
  extension: { query?: object; client?: Record<string, unknown> };
  previous?: ExtensionNode;
}

export interface AdapterFactory {
  adapterName: string;
  connect(): Promise<{ getConnectionInfo(): { schemaName?: string }; dispose(): Promise<void> }>;
}

export interface InternalClient {
  $transaction(work: unknown, options?: object): Promise<unknown>;
  $extends(extension: object): InternalClient;
  $queryRawUnsafe(sql: string, ...values: unknown[]): PrismaPromise;
  /** The instance that every extended client and every `tx` inherits from. */
  _originalClient: InternalClient;
  /** On `_originalClient`: the client as it was constructed, with no extensions. */
  _appliedParent: InternalClient;
  _extensions: { head?: ExtensionNode; getAllComputedFields(model: string): unknown };
  _runtimeDataModel: { models: object };
  _activeProvider: string;
  _clientVersion: string;
  _engineConfig: {
    inlineSchema: string;
    transactionOptions: { isolationLevel?: string };
    adapter?: AdapterFactory;
    accelerateUrl?: string;
    logQueries?: boolean;
    sqlCommenters?: unknown[];
  };
  _engine: {
    name: string;
    transaction(action: 'start' | 'commit' | 'rollback', headers: object, argument: object): Promise<unknown>;
    request(query: object, options: object): Promise<{ data: Record<string, unknown> }>;
  };
  _tracingHelper: { getTraceParent(): string | undefined; isEnabled(): boolean };
  _requestHandler: { request(params: RequestParams): Promise<unknown> };
  _request(params: RequestParams): Promise<unknown>;
  _transactionWithCallback(
    params: TransactionParams & { callback(tx: object): Promise<unknown> },
  ): Promise<unknown>;
  _transactionWithArray(params: TransactionParams & { promises: PrismaPromise[] }): Promise<unknown>;
  _createItxClient(handle: Handle): InternalClient;
  _createPrismaPromise(start: (handle?: Handle) => Promise<unknown>, spec?: unknown): PrismaPromise;
}

const REQUIRED_MEMBERS = {
  string: ['_activeProvider', '_clientVersion', '_engineConfig.inlineSchema', '_engine.name'],
  object: ['_originalClient._appliedParent', '_engineConfig.transactionOptions', '_runtimeDataModel.models'],
  function: [
    '_extensions.getAllComputedFields',
    '_engine.transaction',
    '_engine.request',
    '_tracingHelper.getTraceParent',
    '_tracingHelper.isEnabled',
    '_requestHandler.request',
    '_request',
    '_transactionWithCallback',
    '_transactionWithArray',
    '_createItxClient',
    '_createPrismaPromise',
  ],
};

export function createUnsupportedClientError(problem: string): OrderOnceError {
  const message =
    `prisma is not a client that orderonce can use safely: ${problem}. ` +
    'Pass a client of Prisma 6.19, 7 or 8, or a proxy of one. If it is one, update orderonce or pin an earlier Prisma.';
  return new OrderOnceError('invalid_input', message);
}

/** Throws if a member that is listed above is missing. `verifyRouting` checks how they behave. */
export function assertInternals(client: object): asserts client is InternalClient {
  for (const [type, paths] of Object.entries(REQUIRED_MEMBERS)) {
    const missing = paths.find(
      (path) => typeof path.split('.').reduce((owner, key) => Object(owner)[key], client) !== type,
    );
    if (missing) throw createUnsupportedClientError(`its member ${missing} is not a ${type}`);
  }
}

const modelKeys = new Map<string, string>();

/** The client's property for a model. It is cached, because a new string is slow to use as a property key. */
export const getModelKey = (modelName: string): string =>
  modelKeys.getOrInsertComputed(modelName, () => modelName[0]!.toLowerCase() + modelName.slice(1));

export function listExtensions(client: InternalClient): ExtensionNode['extension'][] {
  const extensions = [];
  for (let node = client._extensions.head; node; node = node.previous) extensions.push(node.extension);
  return extensions;
}

/** The handle of the transaction that `client` is the `tx` of, if it is one. */
export function findHandle(client: InternalClient): Handle | undefined {
  let found: Handle | undefined;
  // A Prisma promise calls its function synchronously from `then`.
  void client._createPrismaPromise(async (handle) => (found = handle)).then();
  return found;
}

/** A view of `client` whose result extensions do not apply. */
export function omitComputedFields(client: InternalClient): InternalClient {
  const value = Object.create(client._extensions, { getAllComputedFields: { value: () => undefined } });
  return Object.create(client, { _extensions: { value } });
}
