import { CliError, type CliCommand } from '../command';
import { withLibrary } from '../database/library';

export const audit: CliCommand = {
  summary: 'Check that stock, movements, orders and constraints agree',
  usage: '',
  help: 'It reads one snapshot, so it can run during live traffic. It exits with 1 if it finds a problem.',
  options: {},
  operandCount: 0,

  async run({ options, reportProgress }) {
    let rowCount = 0;
    const onProgress = ({ rows }: { rows: number }): void =>
      reportProgress(`Rows read: ${(rowCount = rows)}`);
    const { ok, problems } = await withLibrary(options, ({ shop }) => {
      if (shop) return shop.audit({ onProgress });
      throw new CliError('setup', "audit checks orderonce's shop, and this schema lacks the shop's models.");
    });
    const lines = problems.map(({ code, message }) => `${code}: ${message}`);
    return {
      ok,
      data: { rows: rowCount, problems },
      lines: [...lines, `Rows read: ${rowCount}. Problems: ${ok ? 'none' : lines.length}.`],
    };
  },
};
