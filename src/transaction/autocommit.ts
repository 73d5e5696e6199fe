import { Fault } from '../core/faults';
import { toFault } from '../dialects/diagnose';
import { waitForResponse } from '../dialects/response-timeout';
import { pendingStatements } from '../dialects/statement-tag';
import type { Limits } from '../store/limits';
import type { Database } from './database';
import type { DataAccess } from './transaction';

/**
 * Runs `work` with no BEGIN and no COMMIT. Returns undefined if it must be repeated in a transaction: if the
 * server cannot be trusted without one, or after a permanent error, which a transaction then reports.
 */
export async function runInAutocommit<Result>(
  { dialect, driver }: Database,
  limits: Limits,
  work: (access: DataAccess) => Promise<Result>,
): Promise<{ result: Result } | undefined> {
  const session = dialect.openSession({
    driver,
    executor: driver.autocommit,
    limits,
    connection: undefined,
    runsCodeAtBegin: false,
    isAutocommit: true,
  });
  const pending = work({ store: session.sqlStore!, session }).finally(() => pendingStatements.count--);
  pendingStatements.count++;
  try {
    const result = await waitForResponse(pending, limits.probeAfterMs, () => new Fault('stalled'));
    return session.needsTransaction ? undefined : { result };
  } catch (error) {
    const fault = error instanceof Fault ? error : toFault(error, driver.provider);
    if (fault) throw fault;
    return undefined;
  }
}
