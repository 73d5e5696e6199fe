import { startServer } from '../../scripts/server';
import { createDatabase, runSql } from '../support/create-database';
import { stopAfterTest } from './cleanup';
import { startRoute, replacePort } from './route';
import { waitUntil } from '../support/until';

/** A PostgreSQL primary with a streaming standby and a migrated database, for one test. */
export async function startReplicatedPair(replication: 'sync' | 'async') {
  const primary = stopAfterTest(await startServer('postgresql'));
  const { url } = await createDatabase(primary.url);
  const stream = stopAfterTest(await startRoute(primary.url));
  const standby = stopAfterTest(
    await startServer('postgresql', {
      initialize: (dataDir, run) =>
        run('pg_basebackup', ['-D', dataDir, '-d', stream.url, '-R', '--checkpoint=fast', '--no-sync']),
      args: ['-c', 'wal_retrieve_retry_interval=100ms'],
    }),
  );
  if (replication === 'sync') {
    await runSql(url, "ALTER SYSTEM SET synchronous_standby_names = '*'", 'SELECT pg_reload_conf()');
  }
  const caughtUpQuery = `SELECT FROM pg_stat_replication
    WHERE sync_state = '${replication}' AND replay_lsn >= pg_current_wal_flush_lsn()`;
  const waitForStandby = (): Promise<void> =>
    waitUntil(async () => (await runSql(url, caughtUpQuery)).length > 0);
  await waitForStandby();
  const service = stopAfterTest(await startRoute(url));

  return {
    /** Routes to the current primary. */
    url: service.url,
    primaryUrl: url,
    standbyUrl: replacePort(url, standby.port),
    /** From now on the standby receives nothing. */
    async disconnectStandby(): Promise<void> {
      await waitForStandby();
      stream.moveTo(null);
    },
    reconnectStandby: (): void => stream.moveTo(primary.port),
    /** Clients are sent to the standby before it is promoted, so some reach a read-only server. */
    async failOver(): Promise<void> {
      await primary.crash();
      service.moveTo(standby.port);
      await runSql(standby.url, 'SELECT pg_promote()');
    },
  };
}
