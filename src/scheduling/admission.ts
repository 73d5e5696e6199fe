import { performance } from 'node:perf_hooks';
import { clearTimeout } from 'node:timers';
import { Fault } from '../core/faults';
import type { Call } from './call';
import { DeadlockGate } from './deadlock-gate';
import { startSlowTimer } from './slow-work';
import { WaitingQueue, type Waiter } from './waiting-queue';

/** How many transactions may wait for the pool, ahead of the application's own queries. */
const MIN_STARTING = 8;

/** Permission to request a connection from the pool. */
export interface Permit {
  /** Reports that the holder has its connection. */
  markStarted(): void;
  release(failure?: { error: unknown }): void;
}

export interface AdmissionOptions {
  /** The operation whose callback runs in the transaction, if one does. */
  callbackOf?: string;
  /** It goes before the waiting calls and is never shed: it has waited in another queue, or records finished work. */
  isUrgent?: boolean;
}

interface Entry extends Waiter, AdmissionOptions {
  /** Set while it is the one call of its operation that a closed deadlock gate lets through. */
  leaveGate?: () => void;
  admit(permit: Permit): void;
}

/** A placeholder for the calls of an urgent entry. It sets `mayHaveCommitted`, because a queue never sheds such a call. */
const NEVER_SHED: Call = {
  deadline: Infinity,
  timeoutMs: Infinity,
  attempt: 1,
  isSettled: false,
  reachedServer: false,
  mayHaveCommitted: true,
  shed() {},
};

/**
 * The queue in front of the pool, which every call passes. It limits how many are waiting for a connection,
 * not how many have one, so it suits a pool of any size without knowing that size.
 */
export class Admission {
  private readonly queue = new WaitingQueue<Entry>();
  private readonly gates = new Map<string | undefined, DeadlockGate<Entry>>();
  private startingCount = 0;
  private runningCount = 0;
  private statementCount = 0;

  /** Never settles if the call ends while it waits. */
  acquire(call: Call, { callbackOf, isUrgent }: AdmissionOptions): Promise<Permit> {
    return new Promise((admit) => {
      // An urgent entry may serve other calls too, so it does not end with the first of them.
      const entry = {
        call: isUrgent ? NEVER_SHED : call,
        enqueuedAt: performance.now(),
        callbackOf,
        isUrgent,
        admit,
      };
      this.queue.push(entry, isUrgent || undefined);
      this.admitNext();
    });
  }

  /** Runs one statement in autocommit. Returns undefined, with nothing sent, if too many are pending. */
  async runAutocommitStatement<Result>(
    call: Call,
    options: AdmissionOptions,
    send: () => Promise<Result>,
  ): Promise<Result | undefined> {
    const permit = await this.acquire(call, options);
    // They may all be waiting for the pool, or for a lock with no timeout. A transaction is bounded in both.
    if (this.statementCount >= this.maxStarting) return void permit.release();
    // Nothing reports when a statement gets its connection.
    const timer = startSlowTimer(permit.markStarted);
    let failure: { error: unknown } | undefined;
    this.statementCount++;
    try {
      return await send();
    } catch (error) {
      failure = { error };
      throw error;
    } finally {
      clearTimeout(timer);
      this.statementCount--;
      permit.markStarted();
      permit.release(failure);
    }
  }

  /** With a large pool far away, many are starting at any time just because BEGIN takes long. */
  private get maxStarting(): number {
    return Math.max(MIN_STARTING, this.runningCount / 2);
  }

  private admitNext(): void {
    while (this.startingCount < this.maxStarting) {
      const entry = this.queue.shift();
      if (!entry) return;
      const gate = entry.leaveGate ? undefined : this.gates.get(entry.callbackOf);
      if (gate?.isClosed) gate.join(entry);
      else entry.admit(this.createPermit(entry));
    }
  }

  private createPermit(entry: Entry): Permit {
    let startedAt: number | undefined;
    this.startingCount++;
    return {
      markStarted: () => {
        if (startedAt !== undefined) return;
        startedAt = performance.now();
        this.startingCount--;
        this.runningCount++;
        this.queue.shedIfLate(entry);
        this.admitNext();
      },
      release: (failure) => {
        const durationMs = startedAt === undefined ? 0 : performance.now() - startedAt;
        if (startedAt === undefined) this.startingCount--;
        else this.runningCount--;
        const fault = failure?.error instanceof Fault ? failure.error : undefined;
        if (!fault && !entry.isUrgent && startedAt !== undefined) this.queue.recordServed(1, durationMs);
        if (fault?.reason === 'conflict' && entry.callbackOf)
          this.getGate(entry.callbackOf).recordConflict(durationMs);
        entry.leaveGate?.();
        this.admitNext();
      },
    };
  }

  private getGate(operation: string): DeadlockGate<Entry> {
    const letThrough = (entry: Entry, leaveGate: () => void): void => {
      // Only a permit's release leaves the gate, so the entry gets one even if its call ends first.
      this.queue.push({ ...entry, call: NEVER_SHED, leaveGate }, true);
      this.admitNext();
    };
    return this.gates.getOrInsertComputed(
      operation,
      () => new DeadlockGate(letThrough, () => this.gates.delete(operation)),
    );
  }
}
