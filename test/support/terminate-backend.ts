import { getProvider, runSql } from './create-database';

/** Ends a session of the database at `url` from the server's side, as an administrator would. */
export async function terminateBackend(url: string, backendId: number): Promise<boolean> {
  if (getProvider(url) === 'mysql') return runSql(url, `KILL CONNECTION ${backendId}`).then(() => true);
  const rows = await runSql(
    url,
    `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
     WHERE pid = ${backendId} AND datname = current_database()`,
  );
  return rows.length > 0;
}
