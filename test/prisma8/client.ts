import { poolConfig } from '../../src';
import type { ClientOptions } from '../support/create-client';
import { readContractJson } from './contract';

/** Prisma 8 warns that a database created by the SQL migrations is not signed. */
const SILENT_LOG = { info() {}, warn() {}, error() {} };

/** Creates a Prisma 8 client, passing `settings` to `postgres()`. The caller closes it. */
export function createPrisma8Client(url: string, options: ClientOptions = {}, settings: object = {}): any {
  const { size, silenceMs, extra, plain } = options;
  const { default: postgres } = require('@prisma/orm-postgres/runtime');
  const { contractFromJson } = require('@prisma/orm-postgres/static');
  const contract = contractFromJson(readContractJson());
  if (plain)
    return postgres({ contract, url, poolOptions: { max: size ?? 10 }, log: SILENT_LOG, ...settings });
  const pool = new (require('pg').Pool)({ ...poolConfig(url, { size, silenceMs }), ...extra });
  const client = postgres({ contract, pg: pool, log: SILENT_LOG, ...settings });
  const { close } = client;
  return Object.assign(client, { close: () => close().then(() => pool.end()) });
}

/** Returns a function that creates clients of the test file's database. They are closed after the file. */
export function usePrisma8(database: { url: string; closeAfterFile(client: any): unknown }) {
  return ({ url, ...options }: ClientOptions & { url?: string } = {}, settings: object = {}): any => {
    const client = createPrisma8Client(url ?? database.url, options, settings);
    database.closeAfterFile({ $disconnect: client.close });
    return client;
  };
}

/** Adds the few calls of Prisma 7 that the shared tests make, each as the equivalent call of Prisma 8. */
export function addPrisma7Calls(client: any): any {
  const { transaction, close } = client;
  const openTransaction = (work, options) => transaction((tx) => work(addQueryCalls(tx)), options);
  return Object.assign(addQueryCalls(client), { transaction: openTransaction, $disconnect: close });
}

function addQueryCalls(client: any): any {
  const { Account, Note, Item, Booking, CartLine, IdempotencyRecord } = client.orm.public;
  const createPlan = (sql: string) => client.raw.sql(Object.assign([sql], { raw: [sql] }));
  return Object.assign(client, {
    account: createDelegate(Account),
    note: createDelegate(Note),
    item: createDelegate(Item),
    booking: createDelegate(Booking),
    cartLine: createDelegate(CartLine),
    idempotencyRecord: createDelegate(IdempotencyRecord),
    $transaction: (work: unknown) => client.transaction(work),
    $executeRawUnsafe: async (sql: string) =>
      (await client.execute(createPlan(sql).affectedCount().build())).affectedRows,
  });
}

const convertData = ({ notes, ...data }: any): object =>
  notes ? { ...data, notes: (relation) => relation.create([notes.create].flat()) } : data;

function createDelegate(collection: any) {
  const filter = (where?: object) => (where ? collection.where(where) : collection);
  return {
    create: ({ data }) => collection.create(convertData(data)),
    createMany: ({ data }) => collection.createAll(data).toArray(),
    update: ({ where, data }) => filter(where).updateFirst(convertData(data)),
    findMany: ({ where }: any = {}) => filter(where).all().toArray(),
    findUnique: ({ where }) => filter(where).first(),
    findUniqueOrThrow: ({ where }) => filter(where).all().firstOrThrow(),
    count: async ({ where }: any = {}) => (await filter(where).all()).length,
  };
}
