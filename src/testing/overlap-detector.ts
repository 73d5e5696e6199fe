/** `application`: both transactions ran SQL other than orderonce's, so the application's locking went untested. */
export type Overlap = 'application' | 'library';

interface TransactionRecord {
  hasApplicationSql: boolean;
}

const BEGIN = /^\s*(BEGIN|START TRANSACTION)\b/i;
const TRANSACTION_CONTROL = /^\s*(BEGIN|START|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|SET)\b/i;
/** orderonce's statements start with a comment, read the system catalogs or name one of its own tables. */
const LIBRARY_SQL =
  /^\/\* orderonce|\b(FROM|JOIN) pg_|"(IdempotencyRecord|OnceWorkflow(Step)?|OutboxMessage)"|Order"\."requestId"/;

/**
 * Detects transactions that a server would have run concurrently, and that the embedded database serializes.
 * A retry that waits for its orphaned attempt is no overlap: the orphan runs nothing more, or only ROLLBACK.
 */
export class OverlapDetector {
  readonly #loggingIn = new Set<number>();
  /** For each waiting connection, the transactions that ran a statement during its wait. */
  readonly #blockers = new Map<number, Set<TransactionRecord>>();
  readonly #reported = new Set<Overlap>();
  #current: TransactionRecord | undefined;
  #currentBlockers: Iterable<TransactionRecord> = [];

  /** `onOverlap` is called at most once for each kind. */
  constructor(private readonly onOverlap: (overlap: Overlap) => void) {}

  /** A pool opens a connection for a waiting caller, so the login counts as part of that caller's wait. */
  recordConnect(connectionId: number): void {
    this.#loggingIn.add(connectionId);
  }

  recordLogin(connectionId: number): void {
    this.#loggingIn.delete(connectionId);
  }

  recordDisconnect(connectionId: number): void {
    this.#loggingIn.delete(connectionId);
    this.#blockers.delete(connectionId);
  }

  /** `isSessionIdle` is true if no transaction is open. `waitingIds` are the connections with a queued request. */
  recordStatement(
    connectionId: number,
    sql: string | undefined,
    isSessionIdle: boolean,
    waitingIds: number[],
  ): void {
    if (isSessionIdle) {
      this.#currentBlockers = this.#blockers.get(connectionId) ?? [];
      this.#blockers.delete(connectionId);
      this.#current = BEGIN.test(sql ?? '') ? { hasApplicationSql: false } : undefined;
    }
    const transaction = this.#current;
    // An attempt that timed out while it waited sends only BEGIN and ROLLBACK.
    if (!transaction || !sql || /^\s*(BEGIN|ROLLBACK)\s*$/i.test(sql)) return;

    transaction.hasApplicationSql ||= !TRANSACTION_CONTROL.test(sql) && !LIBRARY_SQL.test(sql);
    for (const id of [...waitingIds, ...this.#loggingIn]) {
      if (id !== connectionId) this.#blockers.getOrInsertComputed(id, () => new Set()).add(transaction);
    }
    for (const blocker of this.#currentBlockers) {
      this.#report(transaction.hasApplicationSql && blocker.hasApplicationSql ? 'application' : 'library');
    }
  }

  #report(overlap: Overlap): void {
    if (!this.#reported.has(overlap)) this.onOverlap(overlap);
    this.#reported.add(overlap);
  }
}
