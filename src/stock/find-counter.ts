import { OrderOnceError } from '../core/errors';
import { getModelKey } from '../prisma/internals';
import type { Counter, CounterField } from '../store/counter';
import type { Driver, Provider } from '../store/driver';
import { defineTable } from '../store/table';

const BIT_WIDTHS: Record<string, bigint> = { TinyInt: 8n, SmallInt: 16n, MediumInt: 24n, BigInt: 64n };

function getRange(type: string, provider: Provider): { min: bigint; max: bigint } {
  const size = 2n ** (BIT_WIDTHS[type.replace('Unsigned', '')] ?? 32n);
  const isUnsigned = type.startsWith('Unsigned') || (type === 'TinyInt' && provider === 'sqlserver');
  // Prisma reads no number above a signed 64 bits.
  if (isUnsigned) return { min: 0n, max: (type === 'UnsignedBigInt' ? size / 2n : size) - 1n };
  return { min: -size / 2n, max: size / 2n - 1n };
}

function throwInvalid(problem: string): never {
  throw new OrderOnceError('invalid_input', `createStock: ${problem}`);
}

/** Finds and validates the fields that `createStock` was given. */
export function findCounter(
  { models, provider }: Driver,
  names: Record<'model' | 'key' | 'column', string>,
): Counter {
  const model =
    models.values().find(({ name }) => getModelKey(name) === names.model) ??
    throwInvalid(`the client has no model ${names.model}. Spell it as in prisma.product.findMany().`);
  const getField = (name: string): CounterField => {
    const field = model.fields.get(name) ?? throwInvalid(`${model.name} has no field ${name}.`);
    return { ...field, ...getRange(field.nativeType ?? field.type, provider) };
  };

  const [key, column] = [getField(names.key), getField(names.column)];
  if (!['Int', 'BigInt', 'String'].includes(key.type) || key.isList || !key.isUnique) {
    throwInvalid(
      `the key ${model.name}.${key.name} must be an Int, BigInt or String with @id or @unique. ` +
        'A partial unique index (one with `where`) does not count, since other rows can have the same value.',
    );
  }
  if (!['Int', 'BigInt'].includes(column.type) || column.isList || column.name === key.name)
    throwInvalid(`the column ${model.name}.${column.name} must be an Int or a BigInt, and not the key.`);
  return {
    table: defineTable({
      name: model.name,
      extensible: true,
      isExternal: true,
      columns: {},
      key: [key.name],
    }),
    model,
    key,
    column,
    timestamps: [...model.fields.values()].filter(({ isUpdatedAt }) => isUpdatedAt),
  };
}
