import type { QueuedCall } from './call';
import { WaitingQueue, type Waiter } from './waiting-queue';

/** The most lines in a batch, unless one request alone has more. */
const MAX_WEIGHT = 1000;

export interface BatchJob {
  /** About how many lines it has. */
  weight: number;
  /** The first key column of each row that it locks. The list may grow as the job discovers more. */
  rowKeys: string[];
  /** Jobs with the same key may share a transaction. A job with none has its own. */
  batchKey: object | undefined;
  /** The rows that it has found locked, in order. */
  blockedOn?: string[];
}

export interface Member<Job extends BatchJob, Result> extends Waiter {
  job: Job;
  call: QueuedCall<Result>;
  wasDeferred?: boolean;
}

export interface RunningBatch {
  size: number;
  rows: Set<string>;
  /** It has run for so long that another may start beside it. */
  isSlow: boolean;
}

/** Requests that wait for a transaction, the batches that are running, and the choice of the next batch. */
export class BatchQueue<Job extends BatchJob, Result> {
  readonly waiting = new WaitingQueue<Member<Job, Result>>();
  readonly running = new Set<RunningBatch>();
  /** For a per-row queue: its last transaction timed out waiting for the row. */
  isBlocked = true;

  /** With `row`, this is a per-row queue: all of its members need that row, which was found locked. */
  constructor(readonly row?: string) {}

  get isIdle(): boolean {
    return this.waiting.length === 0 && this.running.size === 0;
  }

  /** Takes up to `size` members from the front, skipping those that `tryRedirect` moves to another queue. */
  takeBatch(size: number, tryRedirect?: (member: Member<Job, Result>) => boolean): Member<Job, Result>[] {
    const members: Member<Job, Result>[] = [];
    for (let weight = 0; members.length < size;) {
      const member = this.waiting.shift();
      if (!member) break;
      if (tryRedirect?.(member)) continue;
      const { batchKey } = member.job;
      weight += member.job.weight;
      if (members[0] && (weight > MAX_WEIGHT || !batchKey || batchKey !== members[0].job.batchKey)) {
        this.waiting.putBack([member]);
        break;
      }
      members.push(member);
    }
    return this.deferConflicts(members);
  }

  /**
   * A few members that need a running batch's rows would make the whole batch wait, so they are deferred
   * to the next one. A request is deferred at most once.
   */
  private deferConflicts(members: Member<Job, Result>[]): Member<Job, Result>[] {
    if (this.running.size === 0) return members;
    const running = [...this.running];
    const conflicting = members.filter(
      ({ job, wasDeferred }) =>
        !wasDeferred && running.some(({ rows }) => job.rowKeys.some((row) => rows.has(row))),
    );
    if (conflicting.length === 0 || conflicting.length * 2 >= members.length) return members;
    for (const member of conflicting) member.wasDeferred = true;
    this.waiting.putBack(conflicting);
    const deferred = new Set(conflicting);
    return members.filter((member) => !deferred.has(member));
  }
}
