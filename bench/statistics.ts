export function getPercentile(values: number[], fraction: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * fraction)]!;
}

export const getMedian = (values: number[]): number => getPercentile(values, 0.5);

/** Three significant digits, which is more than the variance between rounds supports. */
export const formatNumber = (value: number): string =>
  value.toLocaleString('en', { maximumSignificantDigits: 3 });

export function printTable(title: string, header: string[], rows: string[][]): void {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n### ${title}\n\n${lines.join('\n')}`);
}
