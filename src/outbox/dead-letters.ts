import type { Store } from '../store/store';
import type { TransactionManager } from '../transaction/manager';
import { getServerTimestamp } from './leases';
import { toMessage, type OutboxMessage } from './message';
import { MESSAGES, type MessageRow } from './table';

const BATCH_SIZE = 1000;

export type DeadMessage = Omit<OutboxMessage, 'isRetry'>;

export async function toDeadMessage(manager: TransactionManager, row: MessageRow): Promise<DeadMessage> {
  // An unreadable payload is one cause of a dead letter. It is then returned as its stored string.
  const { isRetry: _, ...message } = await toMessage(manager, row).catch(() =>
    toMessage(manager, { ...row, payload: JSON.stringify(row.payload) }),
  );
  return message;
}

/** In id order. */
export async function listDeadMessages(
  manager: TransactionManager,
  { topic, afterId, take }: { topic?: string; afterId?: string; take: number },
): Promise<DeadMessage[]> {
  const where = { state: 'dead', topic, id: { gt: afterId } };
  const { rows } = await manager.read({ operation: 'once.listDeadLetters' }, ({ store }) =>
    store.search({ table: MESSAGES, where, orderBy: ['id', 'asc'], take }),
  );
  return Promise.all(rows.map((row) => toDeadMessage(manager, row)));
}

/** `lastError` stays, so that the next handler knows of the earlier attempts. */
const createRetryData = (manager: TransactionManager) => ({
  state: 'pending',
  attempts: 0,
  availableAt: getServerTimestamp(manager),
});

export const retryDeadMessage = (manager: TransactionManager, id: string): Promise<boolean> =>
  writeOneRow(manager, 'once.retryDeadLetter', (store) =>
    store.update({ table: MESSAGES, where: { id, state: 'dead' }, data: createRetryData(manager) }),
  );

export const discardDeadMessage = (manager: TransactionManager, id: string): Promise<boolean> =>
  writeOneRow(manager, 'once.discardDeadLetter', (store) =>
    store.remove({ table: MESSAGES, where: { id, state: 'dead' } }),
  );

/** Returns their number. A batch whose COMMIT response was lost is retried but not counted. */
export async function retryDeadMessages(manager: TransactionManager, topic: string): Promise<number> {
  const call = { operation: 'once.retryDeadLetters', isPartOfJob: true };
  const dead = { state: 'dead', topic };
  const { rows: newest } = await manager.read(call, ({ store }) =>
    store.search({ table: MESSAGES, where: dead, orderBy: ['availableAt', 'desc'], take: 1 }),
  );
  if (!newest[0]) return 0;
  // The bound excludes the messages that a running worker makes dead letters again meanwhile.
  const where = { ...dead, availableAt: { lte: newest[0].availableAt } };
  let totalCount = 0;
  for (let rowCount = Infinity; rowCount > 0; totalCount += rowCount) {
    rowCount = await manager.runTransactionWithRetry(call, async ({ store }) => {
      const { rows } = await store.search({
        table: MESSAGES,
        where,
        orderBy: ['availableAt', 'asc'],
        take: BATCH_SIZE,
      });
      const batch = { state: 'dead', id: { in: rows.map(({ id }) => id) } };
      return rows.length && store.update({ table: MESSAGES, where: batch, data: createRetryData(manager) });
    });
  }
  return totalCount;
}

/** Returns whether `write` found its row, also in an attempt whose COMMIT response was lost. */
function writeOneRow(
  manager: TransactionManager,
  operation: string,
  write: (store: Store) => Promise<number>,
): Promise<boolean> {
  let wasFound = false;
  return manager.runTransactionWithRetry({ operation }, async ({ store, session }) => {
    await session.getServerTime();
    return (wasFound = (await write(store)) > 0 || wasFound);
  });
}
