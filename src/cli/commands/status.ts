import type { Backlog, Status } from '../../once/status';
import { CliError, type CliCommand } from '../command';
import { withLibrary } from '../database/library';
import { parseDuration } from '../options';
import { formatTable } from '../output';

export const status: CliCommand = {
  summary: 'Report dead letters and overdue messages, workflows and holds',
  usage: '[--max-lag <duration>]',
  help: `It exits with 1 if there is a problem, so it can be a health check.

  --max-lag        How long work may be due before it is overdue, such as 90s, 10m or 2h. Default: 5m`,
  options: { 'max-lag': { type: 'string' } },
  operandCount: 0,

  async run({ options }) {
    const maxLagMs = parseMaxLag(options['max-lag']);
    const report: Status & { holds?: Backlog } = await withLibrary(options, ({ once, shop }) =>
      (shop ?? once).getStatus({ maxLagMs }),
    );
    const { ok, problems, topics, workflows, holds } = report;
    const rows = [
      ...topics.map((topic) => createRow('topic', topic.topic, topic.pending, topic)),
      ...workflows.map((workflow) => createRow('workflow', workflow.name, workflow.running, workflow)),
      ...(holds?.due ? [createRow('holds', 'expired', holds.due, { ...holds, dead: 0 })] : []),
    ];
    const lines = [
      ...(rows.length > 0 ? [...formatTable(rows), ''] : []),
      ...problems.map(({ message }) => message),
      `Problems: ${ok ? 'none' : problems.length}.`,
    ];
    return { ok, data: report, lines };
  },
};

function parseMaxLag(value: string | undefined): number | undefined {
  if (value === undefined) return undefined;
  const maxLagMs = parseDuration(value, ['s', 'm', 'h', 'd']);
  if (maxLagMs !== undefined) return maxLagMs;
  throw new CliError('usage', `--max-lag takes a duration with a unit, such as 90s or 10m, not "${value}".`);
}

function createRow(kind: string, name: string, pending: number, backlog: Backlog & { dead: number }) {
  const { due, dead, oldestDueAgeMs } = backlog;
  const lag = oldestDueAgeMs === null ? null : `${Math.round(oldestDueAgeMs / 1000)} s`;
  return { kind, name, pending, due, lag, dead };
}
