/**
 * A shared advisory lock on (MARKER_LOCK_ID, idle timeout) blocks no one, and ends with its transaction. It
 * shows other sessions that the transaction is ours, and how long its client may stay idle.
 */
export const MARKER_LOCK_ID = 0x6f6e6365;

/**
 * The server's idle timeout starts only when a statement has ended, so it misses a client that was cut off
 * in mid-statement. This applies the same timeout to those, and only to transactions with the marker.
 */
export const TERMINATE_ORPHANS = `SELECT count(pg_terminate_backend(pid))::text AS result, NULL::text AS detail
  FROM pg_locks JOIN pg_stat_activity USING (pid)
  WHERE locktype = 'advisory' AND classid = ${MARKER_LOCK_ID} AND objsubid = 2 AND pid <> pg_backend_pid()
    AND datname = current_database() AND usename = current_user AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - objid::int * interval '1 millisecond'`;

/** Finds the transaction if it waits for anything but its client, or has received a statement recently. */
export const FIND_ACTIVE_TRANSACTION = `SELECT pid::text AS result, NULL::text AS detail FROM pg_stat_activity
  WHERE pid = $1::text::int AND extract(epoch FROM xact_start)::text = $2
    AND (wait_event_type IS DISTINCT FROM 'Client' OR state_change > clock_timestamp() - $3::text::int * interval '1 millisecond')`;
