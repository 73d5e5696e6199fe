import { getColor, getLabel, renderSvg } from './chart';
import { formatNumber } from './statistics';

const [LEFT, TOP, WIDTH, HEIGHT] = [64, 44, 510, 240];

/** Plots each contender's throughput against the offered load. */
export function renderOverloadChart(
  offered: number[],
  series: { contender: string; completed: number[] }[],
): string {
  const maxRate = Math.ceil(Math.max(...series.flatMap(({ completed }) => completed)) / 1000) * 1000;
  const scaleX = (value: number): number => Math.round(LEFT + (value / offered.at(-1)!) * WIDTH);
  const scaleY = (value: number): number => Math.round(TOP + HEIGHT - (value / maxRate) * HEIGHT);
  const listTicks = (max: number): number[] =>
    Array.from({ length: max / 1000 + 1 }, (_, index) => index * 1000);
  return renderSvg(TOP + HEIGHT + 52, [
    '<text x="12" y="24" font-weight="bold">Orders completed per second</text>',
    ...listTicks(maxRate).flatMap((value) => [
      `<path d="M${LEFT} ${scaleY(value)}h${WIDTH}" stroke="#e3e6e8"/>`,
      `<text x="${LEFT - 8}" y="${scaleY(value) + 4}" text-anchor="end">${formatNumber(value)}</text>`,
    ]),
    ...listTicks(offered.at(-1)!).map(
      (value) =>
        `<text x="${scaleX(value)}" y="${scaleY(0) + 20}" text-anchor="middle">${formatNumber(value)}</text>`,
    ),
    `<text x="${LEFT + WIDTH / 2}" y="${scaleY(0) + 42}" text-anchor="middle">Orders offered per second</text>`,
    ...series.flatMap(({ contender, completed }) => [
      `<polyline points="${completed.map((value, index) => `${scaleX(offered[index]!)},${scaleY(value)}`).join(' ')}" fill="none" stroke="${getColor(contender)}" stroke-width="3"/>`,
      `<text x="${LEFT + WIDTH + 10}" y="${scaleY(completed.at(-1)!) + 4}">${getLabel(contender)}</text>`,
    ]),
  ]);
}
