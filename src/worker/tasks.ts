// The worker's periodic tasks, other than the delivery of messages.
import { getInstruments } from '../core/metrics';
import type { WorkerConfig } from './options';
import type { RunState, TaskName } from './run-state';

/** Workflows and holds are polled once in this many polls for messages. */
const POLL_RATIO = 5;
const PRUNE_INTERVAL_MS = 600_000;
const STATUS_INTERVAL_MS = 30_000;

export interface Task {
  name: TaskName;
  intervalMs: number;
  /** Set if `runUntilIdle` also keeps to the interval, however often it is called. */
  isThrottled?: true;
  /** Runs until nothing is due or the run is stopped. */
  run(state: RunState): Promise<unknown>;
}

export function* listTasks(config: WorkerConfig): Generator<Task> {
  const { shop, once, retentionMs, concurrency, around } = config;
  const intervalMs = POLL_RATIO * config.pollIntervalMs;
  const runMaintenance = async (run: () => Promise<void>): Promise<unknown> =>
    config.aroundMaintenance ? config.aroundMaintenance(run) : run();

  for (const workflow of config.workflows) {
    const run = (state: RunState): Promise<void> =>
      repeatWhileDue(state, () =>
        workflow.resume({
          concurrency,
          around,
          stopSignal: state.signal,
          onError: (error, failed) =>
            state.reportError(error, { source: 'workflow', name: workflow.name, ...failed }),
        }),
      );
    yield { name: 'resume', intervalMs, run };
  }
  if (shop) {
    const releaseBatch = async (): Promise<{ released: number; hasMore: boolean }> => {
      const { released, hasMore } = await shop.releaseExpired();
      return { released: released.length, hasMore };
    };
    yield {
      name: 'holds',
      intervalMs,
      run: (state) => runMaintenance(() => repeatWhileDue(state, releaseBatch)),
    };
  }
  if (retentionMs) {
    const prune = async ({ signal }: RunState): Promise<void> =>
      void (await once.prune({ before: new Date(Math.max(0, Date.now() - retentionMs)), signal }));
    const run = (state: RunState): Promise<unknown> => runMaintenance(() => prune(state));
    yield { name: 'prune', intervalMs: PRUNE_INTERVAL_MS, isThrottled: true, run };
  }
  // getStatus records the gauges.
  const recordGauges = async (): Promise<unknown> => getInstruments() && (shop ?? once).getStatus();
  yield { name: 'status', intervalMs: STATUS_INTERVAL_MS, isThrottled: true, run: recordGauges };
}

async function repeatWhileDue(state: RunState, runBatch: () => Promise<{ hasMore: boolean }>): Promise<void> {
  while (!state.signal.aborted) {
    const { hasMore, ...counts } = await runBatch();
    state.addToReport(counts, hasMore);
    // Items that are due but cannot be processed must not cause a busy loop.
    if (!hasMore || Object.values(counts).every((count) => count === 0)) return;
  }
}
