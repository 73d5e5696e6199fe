import { z } from 'zod';
import { callback, MAX_DELAY_MS, parseOrThrow, signal } from '../../core/validation';
import { ONCE_TABLES } from '../../once/runtime';
import { getConstraintNames } from '../../store/table';
import type { TransactionManager } from '../../transaction/manager';
import { ShopReader } from '../reads';
import type { ShopTables } from '../tables';
import { auditLedger } from './ledger';
import { auditLevels } from './levels';
import { auditOrders } from './orders';
import { AuditState, type AuditProblem } from './state';

export interface AuditReport {
  ok: boolean;
  /** The first 1,000 that were found. */
  problems: AuditProblem[];
}

export interface AuditOptions {
  signal?: AbortSignal;
  /** Is called after each page with the number of rows read so far. */
  onProgress?: (progress: { rows: number }) => void;
}

const auditOptions = z.strictObject({
  signal: signal.optional(),
  onProgress: callback<NonNullable<AuditOptions['onProgress']>>().optional(),
});

/** Reads every table page by page from one snapshot. It has no timeout, and its memory grows with the number of levels. */
export async function auditShop(
  manager: TransactionManager,
  tables: ShopTables,
  given: AuditOptions = {},
): Promise<AuditReport> {
  const options = parseOrThrow(auditOptions, given);
  const isolationLevel = manager.database.dialect.snapshotIsolation;
  const call = { operation: 'shop.audit', signal: options.signal, timeoutMs: MAX_DELAY_MS, isolationLevel };
  // Never in a callback's transaction, which is not a snapshot.
  return manager.runTransactionWithRetry(call, async ({ store, session }) => {
    await session.setLimits();
    await session.lockTables(Object.values(tables));
    const [reader, state] = [new ShopReader(store, tables), new AuditState(options.onProgress)];
    const existingNames = new Set(await session.listConstraintNames());
    for (const name of [...ONCE_TABLES, ...Object.values(tables)].flatMap(getConstraintNames)) {
      if (!existingNames.has(name))
        state.addProblem('missing_constraint', `The constraint ${name} is missing.`);
    }
    // The first two calculate the expected levels, which the last compares with the stored ones.
    await auditLedger(reader, state);
    await auditOrders(reader, state);
    await auditLevels(reader, state);
    return { ok: state.problems.length === 0, problems: state.problems };
  });
}
