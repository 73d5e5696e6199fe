import { z } from 'zod';
import type { PruneReport } from '../../idempotency/prune';
import { CliError, type CliCommand } from '../command';
import { withLibrary } from '../database/library';
import { parseDuration } from '../options';

const dateOrTimestamp = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

export const prune: CliCommand = {
  summary: 'Delete old stored results and delivered messages',
  usage: '--older-than <age> | --before <time>',
  help: `Request ids are kept, so no request runs twice: a late retry gets request_expired.

  --older-than     An age in days or hours, such as 30d or 12h
  --before         A date in UTC (2026-01-31), or a time with its offset (2026-01-31T09:00:00+01:00)`,
  options: { 'older-than': { type: 'string' }, before: { type: 'string' } },
  operandCount: 0,

  async run({ options, reportProgress }) {
    const before = parseCutoff(options['older-than']?.trim(), options.before?.trim()).toISOString();
    const onProgress = (report: PruneReport): void => reportProgress(formatTotals(report));
    const report = await withLibrary(options, ({ once }) => once.prune({ before, onProgress }));
    return {
      ok: true,
      data: { before, ...report },
      lines: [`Pruned up to ${before}. ${formatTotals(report)}`],
    };
  },
};

const formatTotals = ({ records, messages }: PruneReport): string =>
  `Results deleted: ${records}. Messages deleted: ${messages}.`;

// Pruning is irreversible, so there is no default, and a number without a unit or a local time is rejected.
function parseCutoff(age: string | undefined, before: string | undefined): Date {
  if ((age === undefined) === (before === undefined)) {
    throw new CliError('usage', 'Pass either --older-than or --before, such as --older-than 30d.');
  }
  if (age !== undefined) {
    const ageMs = parseDuration(age, ['d', 'h']);
    if (ageMs !== undefined) return new Date(Math.max(0, Date.now() - ageMs));
    throw new CliError('usage', `--older-than takes days or hours, such as 30d or 12h, not "${age}".`);
  }
  if (!dateOrTimestamp.safeParse(before).success) {
    const message = `--before takes a day, as in 2026-01-31, or a time, as in 2026-01-31T09:00:00Z, not "${before}".`;
    throw new CliError('usage', message);
  }
  const time = Date.parse(before!);
  if (time > Date.now())
    throw new CliError('usage', `--before ${before} is in the future, and would delete every result.`);
  return new Date(Math.max(0, time));
}
