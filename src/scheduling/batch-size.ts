/** Fewer requests than this gain less from a second transaction than it costs. */
export const SMALL_BATCH = 16;
/**
 * Near the database a larger batch is no faster, and its statements live long enough to reach V8's old
 * generation, which doubles the memory of a burst. Far from it, only round trips matter.
 */
const MAX_SIZE = { near: 64, perRoundTripMs: 8, far: 256 };
/** How long a batch's own writes may take, unless the database is so far away that round trips take longer. */
const WRITE_BUDGET_MS = 50;

/** Where the time of a batch's transaction went. */
export interface BatchTiming {
  /** The fastest statement. */
  roundTripMs: number;
  /** Writing, less its round trips. */
  writeMs: number;
  commitMs: number;
}

/**
 * The most members that a batch may have. Sharing a transaction saves round trips and flushes, but runs
 * the members' writes serially on one connection. Where those are slow, as with a costly trigger, batches
 * shrink to one member and run in parallel.
 */
export class BatchSize {
  limit = SMALL_BATCH;
  /** The fixed cost of a COMMIT. Any more is counted as deferred work of the members. */
  private minCommitMs = Infinity;
  private minRoundTripMs = Infinity;

  recordBatch(size: number, { roundTripMs, writeMs, commitMs }: BatchTiming, maxBudgetMs: number): void {
    this.minCommitMs = Math.min(this.minCommitMs, commitMs);
    this.minRoundTripMs = Math.min(this.minRoundTripMs, roundTripMs);
    // A few calls that happened to be slow say little about a full batch.
    if (size < Math.min(this.limit, SMALL_BATCH)) return;
    const memberMs = (writeMs + Math.max(0, commitMs - 2 * this.minCommitMs)) / size;
    const budgetMs = Math.max(WRITE_BUDGET_MS, Math.min(10 * roundTripMs, maxBudgetMs));
    const { near, perRoundTripMs, far } = MAX_SIZE;
    const grownLimit = size >= this.limit ? 4 * this.limit : this.limit;
    const maxSize = Math.min(
      grownLimit,
      far,
      Math.max(near, Math.floor(this.minRoundTripMs * perRoundTripMs)),
    );
    this.limit = Math.max(1, Math.min(maxSize, Math.floor(budgetMs / Math.max(memberMs, 0.001))));
  }
}
