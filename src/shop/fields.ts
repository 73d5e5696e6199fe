import { z } from 'zod';
import { text, typedKey } from '../core/validation';
import { createJsonTextSchema } from '../core/json';

export const MAX_QUANTITY = 2_147_483_647;
export const DEFAULT_LOCATION = 'main';

// JSON has no -0, so a result that contained one would differ from its replay.
const normalizeZero = (value: number): number => value + 0;

export const sku = typedKey;
export const location = typedKey.default(DEFAULT_LOCATION);
export const count = z.int().min(0).max(MAX_QUANTITY).overwrite(normalizeZero);
export const amountMinor = z.int().overwrite(normalizeZero);
export const orderId = typedKey.toLowerCase();
export const note = text(1000);
export const currency = z
  .string()
  .trim()
  .regex(/^[A-Za-z]{3}$/, 'must be a three-letter code, such as USD')
  .toUpperCase();

/** A JSON object of the application's own, as canonical JSON text. */
export const createMetadataSchema = (maxKiB: number): z.ZodType<string, object> =>
  createJsonTextSchema<object>(maxKiB).refine((json) => json.startsWith('{'), 'must be an object');

/** An explicit `undefined` is rejected, since it would match any customer's order. */
export const customerId = typedKey.exactOptional();

/** A string that a form or a nullable column may leave blank, which then counts as absent. */
export function allowBlank(schema: z.ZodString): z.ZodType<string | undefined, string | null | undefined> {
  return z
    .string()
    .nullish()
    .transform((value) => value?.trim() || undefined)
    .pipe(schema.optional());
}
