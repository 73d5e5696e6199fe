import { z } from 'zod';
import { exactKey, getValueOrThrow, parse, requestId } from '../core/validation';
import { assertOutsideCallback } from '../transaction/callback';
import type { TransactionManager } from '../transaction/manager';
import { recordLookup } from './expected-request';
import type { AnyOutcome } from '../core/results';
import { createAbandonedRecord, findRecords, insertOrFindRecord, isClaim } from './record';
import { checkScope, scope, type Scope } from './request';
import { readOutcome } from './stored-outcome';
import type { RecordKey } from './table';

/** Identifies a request. */
export interface RequestId {
  /** As given to `once.run`. A shop command's is `shop.placeOrder` and so on. */
  operation: string;
  requestId: string;
  /** Left out only if the request had none. */
  scope?: Scope;
}

const requestKey = z.strictObject({ operation: exactKey, requestId, scope });

function parseKey({ settings }: TransactionManager, given: RequestId): RecordKey {
  const key = getValueOrThrow(checkScope(settings, parse(requestKey, given)));
  recordLookup();
  return { ...key, scope: key.scope ?? '' };
}

export async function findOutcome(manager: TransactionManager, given: RequestId): Promise<AnyOutcome | null> {
  const id = parseKey(manager, given);
  const isInCallback = manager.findTransaction() !== undefined;
  return manager.read({ operation: 'once.get', requestId: id.requestId }, async (access) => {
    const [record] = await findRecords(access, [id]);
    // A callback that looks up its own request finds its claim.
    return record && !(isInCallback && isClaim(record)) ? readOutcome(manager, record) : null;
  });
}

/** Takes the id as the request itself would, so the record's primary key lets exactly one of them commit. */
export async function abandonRequest(manager: TransactionManager, given: RequestId): Promise<AnyOutcome> {
  const id = parseKey(manager, given);
  const call = { operation: 'once.abandon', requestId: id.requestId };
  assertOutsideCallback(call.operation, id.requestId);
  const record = createAbandonedRecord(id, new Date().toISOString());
  const existing = await manager.runTransactionWithRetry(call, (tx) => insertOrFindRecord(tx, record));
  return readOutcome(manager, existing ?? record);
}
