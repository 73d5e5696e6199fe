import { setMaxListeners } from 'node:events';
import { callHook } from '../core/hooks';
import type { WorkerConfig, WorkerErrorContext } from './options';

export interface WorkerReport {
  /** Messages. */
  delivered: number;
  /** Workflows. */
  finished: number;
  /** Expired holds. */
  released: number;
  /** Messages and workflows that failed and will be retried. */
  failed: number;
  /** Messages and workflows that became dead letters. */
  dead: number;
  /** `timeoutMs` or `stop()` ended the run before the worker was idle. */
  hasMore: boolean;
}

type Counts = Partial<Omit<WorkerReport, 'hasMore'>>;

/** @internal */
export type TaskName = Exclude<WorkerErrorContext['source'], 'handler' | 'workflow'>;

function logError(error: unknown, context: WorkerErrorContext): void {
  console.error('orderonce worker:', context, error);
}

/** What the tasks of one `start()` or `runUntilIdle()` share. @internal */
export class RunState {
  private readonly controller = new AbortController();
  /** Aborts when no new work may be taken. */
  readonly signal = this.controller.signal;
  readonly report: WorkerReport = {
    delivered: 0,
    finished: 0,
    released: 0,
    failed: 0,
    dead: 0,
    hasMore: false,
  };
  /** The number of items that have been delivered, finished or released. Each may have created more work. */
  progressCount = 0;
  /** The first error of each task that has failed. */
  readonly taskErrors = new Map<TaskName, unknown>();

  constructor(private readonly config: WorkerConfig) {
    // Each task waits on the signal, and Node warns at eleven listeners.
    setMaxListeners(0, this.signal);
  }

  stop(): void {
    this.controller.abort();
  }

  addToReport(counts: Counts, hasMore: boolean): void {
    for (const [name, count] of Object.entries(counts)) this.report[name as keyof Counts] += count;
    this.progressCount += (counts.delivered ?? 0) + (counts.finished ?? 0) + (counts.released ?? 0);
    this.report.hasMore ||= hasMore && this.signal.aborted;
  }

  reportError(error: unknown, context: WorkerErrorContext): void {
    callHook(this.config.onError ?? logError, error, context);
  }

  reportTaskError(error: unknown, source: TaskName): void {
    // The stop interrupted a statement that holds no work.
    if (this.signal.aborted && Object(error).cause === this.signal.reason) return this.addToReport({}, true);
    this.taskErrors.getOrInsert(source, error);
    this.reportError(error, { source });
  }
}
