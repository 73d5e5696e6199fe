// Serves the production build on an embedded database, through a proxy that can drop a COMMIT response.
// Nothing else sets `globalThis.demo`, so under `next start` the switch does not exist.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import next from 'next';
import { startFaultProxy, startTestDatabase } from 'orderonce/testing';

const hostname = '127.0.0.1';
const server = createServer().listen(Number(process.env.PORT || 3000), hostname);
await once(server, 'listening').catch((error) => {
  console.error(`${error.message}. Set PORT to a free port.`);
  process.exit(1);
});
const { port } = server.address();

const ready = start();
server.on('request', async (request, response) => (await ready)(request, response));
await ready;
console.log(`The shop is open at http://${hostname}:${port}. Its data lasts until you press Ctrl+C.`);

async function start() {
  const database = await startTestDatabase({ migrations: 'prisma/migrations', allowOverlap: true });
  // For `npm run studio`, which cannot open the data while this process holds it in memory.
  writeFileSync('.database-url', database.url);
  const proxy = await startFaultProxy(database.url, { record: false });
  process.env.DATABASE_URL = proxy.url;
  globalThis.demo = { proxy, panels: new Map(), queue: Promise.resolve() };
  const app = next({ hostname, port });
  await app.prepare();
  return app.getRequestHandler();
}
