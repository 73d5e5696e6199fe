import { formatNumber } from './statistics';
import type { Result } from './run-load';

const LABELS: Record<string, string> = {
  'bare-pg': 'one prepared statement on pg',
  textbook: 'textbook Prisma',
  'lean-textbook': 'lean textbook Prisma',
  'no-message': 'orderonce with no message',
  dbos: 'DBOS',
  'own-tables': 'orderonce',
  'dbos-own-tables': 'DBOS',
  'server-only': 'server only',
};

export const getLabel = (contender: string): string => LABELS[contender] ?? contender;
export const getColor = (contender: string): string =>
  getLabel(contender) === 'orderonce' ? '#1f6f54' : '#a9b1b8';

export function renderSvg(height: number, parts: string[]): string {
  const size = `width="710" height="${height}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13">
<rect ${size} fill="#fff"/>\n${parts.join('\n')}\n</svg>\n`;
}

/** Renders one group of throughput bars for each load, all on the same scale. */
export function renderBarChart(groups: { name: string; results: Result[] }[]): string {
  const maxRate = Math.max(
    ...groups.flatMap(({ results }) => results.map((result) => result.ratePerSecond.median)),
  );
  const parts: string[] = [];
  let y = 4;
  for (const { name, results } of groups) {
    parts.push(`<text x="12" y="${(y += 26)}" font-weight="bold">${name}: orders per second</text>`);
    for (const { contender, ratePerSecond } of results) {
      const width = Math.round((ratePerSecond.median / maxRate) * 420);
      parts.push(
        `<text x="220" y="${(y += 24)}" text-anchor="end">${getLabel(contender)}</text>`,
        `<rect x="228" y="${y - 13}" width="${width}" height="17" fill="${getColor(contender)}"/>`,
        `<text x="${234 + width}" y="${y}">${formatNumber(ratePerSecond.median)}</text>`,
      );
    }
    y += 8;
  }
  return renderSvg(y + 8, parts);
}
