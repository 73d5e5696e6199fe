import { randomUUID } from 'node:crypto';
import { simulate, type SimulationOptions } from '../simulation/simulate';

/** Runs the simulation with a new seed, and expects its checker to report no violation. */
export async function expectNoViolations(
  options: Pick<SimulationOptions, 'urls'> & Partial<SimulationOptions>,
): Promise<void> {
  const seed = randomUUID().slice(0, 8);
  const { violations, counts } = await simulate({ seed, requests: 2000, faults: 60, kills: 1, ...options });
  const { requests, faults, disruptions = 0 } = counts;
  process.stderr.write(
    `Seed ${seed}: ${requests} requests, ${faults} faults, ${counts['lost faults'] ?? 0} lost, ${disruptions} disruptions\n`,
  );
  expect(violations.slice(0, 5)).toEqual([]);
  expect(disruptions).toBe(options.disruptions?.length ?? 0);
  expect(counts['ok placeOrder']).toBeGreaterThan(50);
}
