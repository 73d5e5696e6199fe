import { z } from 'zod';

/**
 * A zod 4 schema for a field that holds a count, such as `quantity: wholeNumber({ min: 1, max: 99 })`.
 * It accepts only digits: `1.000` means 1000 in many locales, and `z.coerce.number()` parses it as 1.
 */
export function wholeNumber({
  min = 0,
  max = Number.MAX_SAFE_INTEGER,
}: { min?: number; max?: number } = {}): z.ZodType<number, string> {
  const formatMessage = 'Enter a whole number in digits, with no point or comma.';
  return z
    .string(formatMessage)
    .trim()
    .regex(/^-?\d+$/, formatMessage)
    .transform(Number)
    .refine((count) => count >= min, `Enter ${min} or more.`)
    .refine((count) => count <= max, `Enter ${max} or less.`);
}
