import { z } from 'zod';
import { compareStrings } from '../store/table';
import { listOf, typedKey } from '../core/validation';
import { MAX_QUANTITY, createMetadataSchema, sku } from './fields';

export const MAX_LINES = 1000;
const METADATA_KIB = { each: 4, together: 256 };

export interface Line {
  sku: string;
  /** An integer, 1 or more. */
  quantity: number;
}

/** Some units of one line of an order. */
export interface KeyedLine extends Line {
  /** Distinguishes lines of one SKU, such as two engravings. Default: the SKU. */
  key?: string;
}

export interface NewLine extends KeyedLine {
  /** Plain JSON of your own, up to 4 KiB, and 256 KiB for all the lines together. */
  metadata?: object;
}

type LineId = Pick<KeyedLine, 'sku' | 'key'>;

export const getLineKey = (line: LineId): string => line.key ?? line.sku;

/** A line's SKU and key as one string, for use as a map key. Neither can contain a line break. */
export const formatLineId = (line: LineId): string => `${line.sku}\n${getLineKey(line)}`;

export const compareLines = (a: LineId, b: LineId): number =>
  compareStrings(a.sku, b.sku) || compareStrings(getLineKey(a), getLineKey(b));

/** A line's name in a message. */
export const describeLine = (line: LineId): string =>
  getLineKey(line) === line.sku ? line.sku : `${line.sku} with the key ${line.key}`;

/** Sorts `items` and drops each `key` that equals its SKU, so that neither affects the request's hash. */
export function normalizeLines<Item extends LineId>(items: Item[]): Item[] {
  for (const item of items) if (item.key === item.sku) delete item.key;
  return items.sort(compareLines);
}

/** The total quantity of each SKU. The lines must be sorted. */
export function sumBySku(sorted: readonly Line[]): Line[] {
  const totals: Line[] = [];
  for (const { sku, quantity } of sorted) {
    const last = totals.at(-1);
    if (last?.sku === sku) last.quantity += quantity;
    else totals.push({ sku, quantity });
  }
  return totals;
}

type ParsedLine = KeyedLine & { metadata?: string };

/** One entry for each SKU and key, sorted, so that neither the lines' order nor a split matters. */
function mergeLines<Item extends ParsedLine>(given: Item[], context: z.RefinementCtx): Item[] {
  const addIssue = (message: string): never => {
    context.addIssue({ code: 'custom', message });
    return z.NEVER;
  };
  const merged: Item[] = [];
  let metadataBytes = 0;
  for (const line of normalizeLines(given)) {
    if (line.metadata === '{}') delete line.metadata;
    if (line.metadata) metadataBytes += Buffer.byteLength(line.metadata);
    const last = merged.at(-1);
    if (!last || compareLines(last, line) !== 0) merged.push(line);
    else if (last.metadata === line.metadata) last.quantity += line.quantity;
    else
      return addIssue(
        `two lines of ${describeLine(line)} differ in their metadata, so each needs its own key`,
      );
  }
  if (merged.length === 0) return addIssue('must have at least one line');
  if (metadataBytes > METADATA_KIB.together * 1024) {
    return addIssue(`their metadata must total at most ${METADATA_KIB.together} KiB as JSON`);
  }
  const overLimit = sumBySku(merged).find(({ quantity }) => quantity > MAX_QUANTITY);
  return overLimit ? addIssue(`the quantity of ${overLimit.sku} must total at most ${MAX_QUANTITY}`) : merged;
}

const line = z.strictObject({ sku, quantity: z.int().min(1).max(MAX_QUANTITY) });
const keyedLine = line.extend({ key: typedKey.optional() });
const newLine = keyedLine.extend({ metadata: createMetadataSchema(METADATA_KIB.each).optional() });

export const lines = listOf(line, MAX_LINES).transform(mergeLines);
export const keyedLines = listOf(keyedLine, MAX_LINES).transform(mergeLines);
export const newLines = listOf(newLine, MAX_LINES).transform(mergeLines);
