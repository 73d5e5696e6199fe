import { Mutex } from '../core/mutex';

/** The operations of a transaction, or of one savepoint or section in it. They run one at a time. */
export class OperationQueue extends Mutex {
  /** When it is no longer open, its writes belong to its parent (`released`) or are gone (`rolledBack`). */
  state: 'open' | 'released' | 'rolledBack' = 'open';
  /** The first error of one of its operations. After it, no other may run. */
  failure?: { error: unknown };
  /** What to revert in memory if its writes are rolled back. */
  rollbackActions: (() => void)[] = [];
  /** The transaction's outermost queue. */
  readonly root: OperationQueue;

  private readonly trackedWork = new Set<Promise<unknown>>();

  constructor(readonly parent?: OperationQueue) {
    super();
    this.root = parent?.root ?? this;
  }

  /** Makes `drain` wait for work that has not added its operation yet, without blocking the others. */
  track(work: Promise<unknown>): void {
    const untrack = (): boolean => this.trackedWork.delete(settled);
    const settled = work.then(untrack, untrack);
    this.trackedWork.add(settled);
  }

  /** Waits until nothing is left. `onEmpty` runs in the same tick, so that no operation can be added before it. */
  async drain(onEmpty?: () => void): Promise<void> {
    for (let awaited; awaited !== this.tail || this.trackedWork.size > 0;) {
      awaited = this.tail;
      await (this.trackedWork.size > 0 ? Promise.all([awaited, ...this.trackedWork]) : awaited);
    }
    onEmpty?.();
  }
}
