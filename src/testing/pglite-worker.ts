import { PGlite } from '@electric-sql/pglite';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { parentPort, workerData, type MessagePort } from 'node:worker_threads';
import type { EmbeddedDatabaseOptions } from './embedded-database';
import { applyMigrations } from './migrations';
import { OverlapDetector } from './overlap-detector';
import { createPgliteServer } from './pglite-server';

async function serveDatabase(
  parent: MessagePort,
  { migrations, dataDir, port }: EmbeddedDatabaseOptions,
): Promise<void> {
  const hasData = dataDir && existsSync(join(dataDir, 'PG_VERSION'));
  const pglite = await PGlite.create({
    dataDir,
    loadDataDir: hasData ? undefined : await loadEmptyCluster(),
  });
  const query = async (sql: string, values?: string[]): Promise<unknown[]> =>
    values ? (await pglite.query(sql, values)).rows : pglite.exec(sql);
  if (migrations) await applyMigrations({ provider: 'postgresql', query }, migrations);
  const detector = new OverlapDetector((overlap) => parent.postMessage(overlap, []));
  const server = createPgliteServer(pglite, detector).listen(port, '127.0.0.1');
  await once(server, 'listening');
  parent.postMessage((server.address() as AddressInfo).port, []);
  await once(parent, 'message');
  server.emit('stop');
  if (dataDir) await pglite.close();
  process.exit(0);
}

/** Creating a cluster takes seconds, so an empty one is cached beside the installed packages. */
async function loadEmptyCluster(): Promise<Blob> {
  const packageDirectory = join(dirname(require.resolve('@electric-sql/pglite')), '..');
  const { version } = JSON.parse(await readFile(join(packageDirectory, 'package.json'), 'utf8')) as {
    version: string;
  };
  const cachePath = join(packageDirectory, `../../.cache/orderonce/pglite-${version}.tar`);
  if (existsSync(cachePath)) return new Blob([await readFile(cachePath)]);

  const pglite = await PGlite.create();
  const cluster = await pglite.dumpDataDir('none');
  await pglite.close();
  try {
    const temporaryPath = `${cachePath}.${randomUUID()}`;
    await mkdir(dirname(cachePath), { recursive: true });
    await writeFile(temporaryPath, Buffer.from(await cluster.arrayBuffer()));
    await rename(temporaryPath, cachePath);
  } catch {
    // A read-only installation only starts more slowly.
  }
  return cluster;
}

if (parentPort) {
  serveDatabase(parentPort, workerData as EmbeddedDatabaseOptions).catch((error: unknown) => {
    // Thrown outside the promise, it reaches the parent whatever --unhandled-rejections says.
    process.nextTick(() => {
      throw error;
    });
  });
}
