import { performance } from 'node:perf_hooks';
import { isOrderOnceError } from '../core/errors';
import { Fault } from '../core/faults';
import { diagnose } from '../dialects/diagnose';
import type { Limits } from '../store/limits';
import type { BatchJob, Member } from './batch-queue';
import type { BatchTiming } from './batch-size';
import type { Call } from './call';

/** How long a batch waits for a row that it did not expect to be locked. */
const SHORT_LOCK_WAIT_MS = 150;
/** A request that has moved between per-row queues this often waits for all of those rows at once. */
const MAX_QUEUE_CHANGES = 3;

/** Rows that are probably locked. A transaction requests them before any other, and waits longer. */
export interface Contention {
  rows: ReadonlySet<string>;
  waitMs: number;
  onLocked(): void;
}

/** One transaction for a batch. */
export interface BatchAttempt<Job> {
  /** Any job of the batch. All have the same `batchKey`. */
  firstJob: Job;
  calls: Call[];
  options: { lockWaitMs: number; isUrgent: boolean };
  /** To be called once the transaction has begun. Returns the jobs whose callers are still waiting. */
  begin(limits: Limits): { jobs: Job[]; contention: Contention | undefined };
  /** To be called before COMMIT, if the transaction wrote anything. */
  recordWrite(timing: Omit<BatchTiming, 'commitMs'>): void;
}

/** Runs the attempt's transaction, and returns one result for each job that `begin` returned. */
export type ExecuteBatch<Job, Result> = (attempt: BatchAttempt<Job>) => Promise<Result[]>;

/** What a batch reports to the queue that it was taken from. */
export interface QueueHooks {
  /** The row of a per-row queue. */
  row: string | undefined;
  onBegin(): void;
  onRowWaitEnd(isGranted: boolean): void;
  onCommit(size: number, timing: BatchTiming | undefined, limits: Limits): void;
}

/** Takes the members of one batch to their results, in more than one transaction if some of them fail. */
export class BatchRun<Job extends BatchJob, Result> {
  constructor(
    private readonly execute: ExecuteBatch<Job, Result>,
    private readonly onRowLocked: (row: string) => unknown,
    /** Absent for a request that has waited in no queue. */
    private readonly queue?: QueueHooks,
  ) {}

  async run(candidates: Member<Job, Result>[], lockWaitMs = SHORT_LOCK_WAIT_MS): Promise<void> {
    let members = candidates.filter(({ call }) => !call.isSettled);
    if (members.length === 0) return;
    let limits!: Limits;
    let getTiming: (() => BatchTiming) | undefined;
    let results: Result[];
    try {
      results = await this.execute({
        firstJob: members[0]!.job,
        calls: members.map(({ call }) => call),
        options: { lockWaitMs, isUrgent: this.queue !== undefined },
        begin: (attemptLimits) => {
          limits = attemptLimits;
          this.queue?.onBegin();
          // A call that timed out while the batch waited for a connection has been told that nothing was done.
          members = members.filter(({ call }) => !call.isSettled);
          return { jobs: members.map(({ job }) => job), contention: this.getContention(members, limits) };
        },
        recordWrite(timing) {
          const writtenAt = performance.now();
          getTiming = () => ({ ...timing, commitMs: performance.now() - writtenAt });
        },
      });
    } catch (error) {
      return this.recover(members, lockWaitMs, error);
    }
    this.queue?.onCommit(members.length, getTiming?.(), limits);
    members.forEach(({ call }, index) => call.succeed(results[index]!));
  }

  /** The wait grows with the attempts, so that a long queue for the row is eventually passed. */
  private getContention(members: Member<Job, Result>[], { probeAfterMs }: Limits): Contention | undefined {
    const { queue } = this;
    if (queue?.row === undefined) return undefined;
    const otherRows = members.flatMap(({ job: { blockedOn = [] } }) =>
      blockedOn.length > MAX_QUEUE_CHANGES ? blockedOn : [],
    );
    const failureCount = Math.max(1, ...members.map(({ call }) => call.attempt - 1));
    return {
      rows: new Set([queue.row, ...otherRows]),
      waitMs: Math.ceil((probeAfterMs / 5) * Math.min(failureCount, 3)),
      onLocked: () => queue.onRowWaitEnd(true),
    };
  }

  private async recover(members: Member<Job, Result>[], lockWaitMs: number, error: unknown): Promise<void> {
    const fault = error instanceof Fault ? error : undefined;
    const unblocked = fault?.details.lockedRows ? this.failBlockedMembers(members, fault) : members;
    // An attempt that does not wait finds out which rows are locked.
    if (unblocked.length < members.length || (fault?.reason === 'lock_timeout' && lockWaitMs > 0))
      return this.run(unblocked, 0);
    if (members.length > 1 && !affectsAllMembers(error)) {
      // Bisection isolates the members that cause the error, and commits the rest.
      const middle = members.length >> 1;
      await this.run(members.slice(0, middle), lockWaitMs);
      return this.run(members.slice(middle), lockWaitMs);
    }
    for (const member of members) member.call.fail(error);
  }

  /** Each member that needs a locked row is retried in that row's queue. Returns the other members. */
  private failBlockedMembers(members: Member<Job, Result>[], fault: Fault): Member<Job, Result>[] {
    const lockedRows = new Set(fault.details.lockedRows);
    const ownRow =
      this.queue?.row !== undefined && lockedRows.has(this.queue.row) ? this.queue.row : undefined;
    if (ownRow !== undefined) this.queue!.onRowWaitEnd(false);
    return members.filter(({ job, call }) => {
      const row = ownRow ?? job.rowKeys.find((name) => lockedRows.has(name));
      if (row === undefined) return true;
      if (job.blockedOn?.at(-1) !== row) (job.blockedOn ??= []).push(row);
      this.onRowLocked(row);
      call.fail(fault);
      return false;
    });
  }
}

function affectsAllMembers(error: unknown): boolean {
  if (error instanceof Fault) return error.isUnreachable;
  return isOrderOnceError(error) ? error.code === 'schema_mismatch' : diagnose(error) === 'access';
}
