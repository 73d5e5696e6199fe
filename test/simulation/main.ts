import { randomUUID } from 'node:crypto';
import { parseArgs } from 'node:util';
import { generateClient } from '../../scripts/generate';
import { ENGINES, startServer } from '../../scripts/server';
import { createDatabase, getProvider } from '../support/create-database';
import { simulate } from './simulate';

async function main(): Promise<number> {
  const { values } = parseArgs({
    options: {
      engine: { type: 'string', default: 'postgresql' },
      store: { type: 'string', default: 'tuned' },
      schema: { type: 'string' },
      seed: { type: 'string', default: randomUUID().slice(0, 8) },
      requests: { type: 'string', default: '3000' },
      faults: { type: 'string', default: '150' },
      kills: { type: 'string', default: '3' },
      crashes: { type: 'string', default: '1' },
      stresses: { type: 'string', default: '1' },
      'timeout-ms': { type: 'string', default: '3000' },
      seconds: { type: 'string', default: '86400' },
    },
  });
  const { seed, schema } = values;
  const engine = parseChoice('engine', ENGINES, values.engine);
  const store = parseChoice('store', ['tuned', 'portable'] as const, values.store);
  const readInteger = (name: keyof typeof values): number => {
    if (!/^\d+$/.test(values[name] ?? '')) throw new Error(`--${name} must be an integer.`);
    return Number(values[name]);
  };
  const size = {
    requests: readInteger('requests'),
    faults: readInteger('faults'),
    kills: readInteger('kills'),
    stresses: readInteger('stresses'),
  };
  const crashes = readInteger('crashes');
  const limits = {
    timeoutMs: readInteger('timeout-ms'),
    signal: AbortSignal.timeout(1000 * readInteger('seconds')),
  };
  if (schema && engine !== 'postgresql') throw new Error('--schema is for PostgreSQL only.');

  console.log(`Simulating on ${engine} with the ${store} store, seed ${seed}`);
  const startedAt = performance.now();
  const getElapsedSeconds = (): number => Math.round((performance.now() - startedAt) / 1000);
  const server = await startServer(engine);
  generateClient(getProvider(server.url), { test: true });
  const { url } = await createDatabase(server.url, { schema });
  const { violations, counts } = await simulate({
    urls: [url],
    seed,
    store,
    schema,
    ...size,
    ...limits,
    disruptions: Array.from({ length: crashes }, () => () => server.restart()),
    onProgress: (progress) =>
      console.log(`${getElapsedSeconds()} s: ${progress.requests} requests, ${progress.faults} faults`),
  });
  await server.stop();

  for (const name of Object.keys(counts).toSorted())
    console.log(`${String(counts[name]).padStart(8)}  ${name}`);
  for (const violation of violations.slice(0, 20)) console.error(violation);
  if (limits.signal.aborted) console.log('The run was stopped early by --seconds.');
  console.log(`${violations.length} violations in ${getElapsedSeconds()} s, seed ${seed}`);
  return violations.length > 0 ? 1 : 0;
}

function parseChoice<Choice extends string>(name: string, choices: readonly Choice[], value: string): Choice {
  if (!choices.includes(value as Choice)) throw new Error(`--${name} must be one of ${choices.join(', ')}.`);
  return value as Choice;
}

// The 'exit' handler stops the server.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));
main().then(process.exit, (error) => {
  console.error(error);
  process.exit(1);
});
