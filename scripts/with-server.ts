import { spawn } from 'node:child_process';
import { ENGINES, startServer } from './server';

/** Runs a command with TEST_DATABASE_URL set to a temporary server. With no command, serves until stopped. */
async function main([name, program, ...args]: string[]): Promise<void> {
  const engine = ENGINES.find((candidate) => candidate === name);
  if (!engine) throw new Error(`Usage: npm run with-server -- <${ENGINES.join('|')}> [command...]`);
  // The 'exit' handler stops the server and deletes its data.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));
  const { url } = await startServer(engine);
  if (!program) return console.log(`TEST_DATABASE_URL=${url}`);
  const command = spawn(program, args, {
    stdio: 'inherit',
    env: { ...process.env, TEST_DATABASE_URL: url, TEST_ENGINE: engine },
  });
  command.on('exit', (code) => process.exit(code ?? 1));
  process.on('exit', () => command.kill());
}

main(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
