import type { Model, ModelField } from '../../store/driver';

interface ContractColumn {
  codecId: string;
  dataType: string;
  many?: unknown;
  typeParams?: { length?: number };
}

interface ContractTable {
  columns: Record<string, ContractColumn>;
  primaryKey?: { columns: readonly string[] };
  uniques: readonly { columns: readonly string[] }[];
  indexes: readonly { columns?: readonly string[]; unique?: boolean; where?: unknown }[];
}

interface ContractModel {
  storage: { namespaceId: string; table: string; fields: Record<string, { column: string }> };
}

/** A value that the client generates for a column. */
interface MutationDefault {
  ref: { namespace: string; entry: string; field: string };
  onCreate?: { id: string };
  onUpdate?: { id: string };
}

/** The part of a `contract.json` that describes models. */
export interface Contract {
  target: string;
  domain: { namespaces: Record<string, { models?: Record<string, ContractModel> }> };
  storage: { namespaces: Record<string, { entries: { table?: Record<string, ContractTable> } }> };
  execution?: { mutations: { defaults: readonly MutationDefault[] } };
}

/** Prisma 7's scalar type and native type, in which a `ModelField` is expressed. */
const FIELD_TYPES: Record<string, [type: string, nativeType?: string]> = {
  'pg/int2': ['Int', 'SmallInt'],
  'pg/int4': ['Int'],
  'pg/int8': ['BigInt'],
  'pg/text': ['String'],
  'pg/varchar': ['String', 'VarChar'],
  'pg/char': ['String', 'Char'],
  'pg/uuid': ['String', 'Uuid'],
  'pg/timestamp': ['DateTime'],
  'pg/timestamptz': ['DateTime', 'Timestamptz'],
};

/** A 64-bit column that the client reads as a number. */
const INT8_NUMBER_CODEC = 'pg/int8number@1';

/** The contract's models by name. If two namespaces use one name, it refers to the model in `public`, or else to the first. */
export function readModels(contract: Contract): Map<string, Model> {
  const models = new Map<string, Model>();
  for (const [namespace, definitions] of Object.entries(contract.domain.namespaces)) {
    for (const [name, { storage }] of Object.entries(definitions.models ?? {})) {
      const table = contract.storage.namespaces[storage.namespaceId]?.entries.table?.[storage.table];
      if (!table || (models.has(name) && namespace !== 'public')) continue;
      const defaults = (contract.execution?.mutations.defaults ?? []).filter(
        ({ ref }) => ref.namespace === storage.namespaceId && ref.entry === storage.table,
      );
      const fields = Object.entries(storage.fields).map(([field, { column }]) =>
        readField(field, column, table, defaults),
      );
      models.set(name, {
        name,
        dbName: storage.table,
        // The tables of the unbound namespace are found through the search path.
        schema: storage.namespaceId === 'unbound' ? undefined : storage.namespaceId,
        fields: new Map(fields.map((field) => [field.name, field])),
      });
    }
  }
  return models;
}

function readField(
  name: string,
  dbName: string,
  table: ContractTable,
  defaults: MutationDefault[],
): ModelField {
  const { codecId, dataType, many, typeParams } = table.columns[dbName]!;
  const [type, nativeType] =
    codecId === INT8_NUMBER_CODEC ? ['Int', 'BigInt'] : (FIELD_TYPES[dataType] ?? [dataType]);
  const generated = defaults.find(({ ref }) => ref.field === dbName);
  const uniqueKeys = [
    table.primaryKey,
    ...table.uniques,
    ...table.indexes.filter(({ unique, where }) => unique && !where),
  ];
  return {
    name,
    dbName,
    type,
    nativeType,
    isList: Boolean(many),
    length: typeParams?.length,
    isUpdatedAt: generated?.onUpdate !== undefined && type === 'DateTime',
    hasClientDefault: generated?.onCreate !== undefined,
    isUnique: uniqueKeys.some((key) => key?.columns?.length === 1 && key.columns[0] === dbName),
  };
}
