import type { PruneExtension } from '../idempotency/prune';
import type { Selection } from '../store/filter';
import type { Store } from '../store/store';
import { splitIntoChunks } from '../store/table';
import { selectLegacyRows } from './legacy';
import { STEPS, WORKFLOWS } from './tables';

/** SQL Server accepts 2,100 parameters in a statement, and the Client API store may send a filter twice. */
const MAX_PARAMETERS = 2000;

async function removeWorkflows(store: Store, { where }: Selection): Promise<number> {
  const { rows } = await store.search({ table: WORKFLOWS, where, orderBy: ['endedAt', 'asc'] });
  for (const chunk of splitIntoChunks(rows, 2, MAX_PARAMETERS)) {
    const ids = { in: chunk.map(({ id }) => id) };
    await store.remove({ table: STEPS, where: { workflowId: ids } });
    await store.remove({ table: WORKFLOWS, where: { id: ids } });
  }
  return rows.length;
}

export const WORKFLOW_PRUNING: PruneExtension = {
  // Only a finished or cancelled workflow has an `endedAt`.
  prunable: { table: WORKFLOWS, where: {}, timeColumn: 'endedAt', by: 'either', clear: removeWorkflows },
  // In this order, a row that is imported between the two counts is not missed.
  unfinished: [selectLegacyRows({}), { table: WORKFLOWS, where: { state: { in: ['running', 'dead'] } } }],
};
