import { z } from 'zod';
import { listOf, isUuid, findStorageProblem } from '../core/validation';
import type { Counter, CounterField } from '../store/counter';

const MAX_LINES = 1000;
const MAX_ID_LENGTH = 1000;

/** A checked line. Its id is a string, whatever the key's type. */
interface StockDelta {
  id: string;
  quantity: bigint;
}

function createIntegerSchema({ type }: CounterField, min: bigint, max: bigint): z.ZodType<number | bigint> {
  const isInRange = (value: unknown): boolean =>
    (Number.isSafeInteger(value) || (type === 'BigInt' && typeof value === 'bigint')) &&
    (value as bigint) >= min &&
    (value as bigint) <= max;
  const error = ({ input }: { input?: unknown }): string =>
    typeof input === 'string'
      ? `must be a ${type === 'BigInt' ? 'bigint' : 'number'}, not a string`
      : `must be an integer from ${min} to ${max}`;
  return z.custom<number | bigint>(isInRange, { error });
}

function createIdSchema(key: CounterField): z.ZodType<string> {
  if (key.type !== 'String') return createIntegerSchema(key, key.min, key.max).transform(String);
  if (key.nativeType === 'Uuid' || key.nativeType === 'UniqueIdentifier')
    return z.string().refine(isUuid, 'must be a UUID').toLowerCase();
  return z
    .string()
    .max(key.length ?? MAX_ID_LENGTH, { abort: true })
    .refine((id) => !findStorageProblem(id), { error: ({ input }) => findStorageProblem(String(input)) });
}

/** A cart's lines often carry a name or a price too. Those are dropped unread. */
export function createLinesSchema({ key, column }: Counter): z.ZodType<{ lines: StockDelta[] }> {
  const maxQuantity = 2n ** (column.type === 'Int' ? 31n : 63n) - 1n;
  const line = z.object({
    id: createIdSchema(key),
    quantity: createIntegerSchema(column, 1n, maxQuantity).transform(BigInt),
  });
  return z.object({
    lines: listOf(line, MAX_LINES).refine((lines) => lines.length > 0, 'must have at least one line'),
  });
}
