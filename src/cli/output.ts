import type { Page } from '../core/pagination';
import { toJsonValue } from '../core/serialization';
import type { CommandResult } from './command';

/** Aligns a line with the text after a label such as `Workflow`. */
export const INDENT = ' '.repeat(10);

export const formatJson = (value: unknown, indent?: number): string =>
  JSON.stringify(toJsonValue(value), null, indent);

/** `lastError` has a line for each cause, and a row of output must be one line. */
export const formatLastError = (lastError: string | null): string | null =>
  lastError && lastError.replace(/\s*\n\s*/g, ' | ');

/** One line for the header, which is the keys of a row, and one for each row. A null cell is `-`. */
export function formatTable(rows: Record<string, string | number | null>[]): string[] {
  const cells = [
    Object.keys(rows[0] ?? {}).map((name) => name.toUpperCase()),
    ...rows.map((row) => Object.values(row).map((value) => String(value ?? '') || '-')),
  ];
  const widths = cells[0]!.map((_, index) => Math.max(...cells.map((line) => line[index]!.length)));
  return cells.map((line) =>
    line
      .map((cell, index) => cell.padEnd(widths[index]!))
      .join('  ')
      .trimEnd(),
  );
}

export function createPageResult<Item>(
  page: Page<Item>,
  emptyMessage: string,
  toRow: (item: Item) => Parameters<typeof formatTable>[0][number],
): CommandResult {
  const lines = page.items.length > 0 ? formatTable(page.items.map(toRow)) : [emptyMessage];
  if (page.nextCursor) lines.push('', `For the next page, add: --cursor ${page.nextCursor}`);
  return { ok: true, data: page, lines };
}
