import { OrderOnceError } from '../../core/errors';
import type { Executor } from '../../store/executor';

/**
 * A Galera node may not have applied what another has committed. With wsrep_sync_wait it catches up,
 * but only as a transaction begins, and Prisma has sent that BEGIN. So the transaction, which is still
 * empty, is begun again. The chain keeps its isolation level, and the session keeps no setting.
 */
export const CATCH_UP = '/*M! SET STATEMENT wsrep_sync_wait = 1 FOR */ COMMIT AND CHAIN';

// Reading `@@wsrep_on` would fail on MySQL, and on a MariaDB that was built without Galera.
const GALERA = "SHOW GLOBAL VARIABLES WHERE Variable_name = 'wsrep_on' AND Value = 'ON'";

// When Galera aborts a transaction while a statement is being prepared, MariaDB reports no error. What
// follows autocommits, and COMMIT succeeds with half of the work gone. Plain queries get the error.
const PREPARED = `SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = CONNECTION_ID() AND COMMAND = 'Execute'`;
const USE_TEXT_PROTOCOL =
  'On a Galera cluster, a transaction with prepared statements can be rolled back without an error. ' +
  'Create the adapter with `new PrismaMariaDb(config, { useTextProtocol: true })`.';

/** Whether the server is a Galera node. Throws if the client is not safe to use on one. */
export async function detectGalera(executor: Executor): Promise<boolean> {
  if ((await executor.query(GALERA)).length === 0) return false;
  if ((await executor.query(PREPARED)).length > 0)
    throw new OrderOnceError('invalid_input', USE_TEXT_PROTOCOL);
  return true;
}
