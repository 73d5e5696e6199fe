import { z } from 'zod';
import { getInstruments } from '../core/metrics';
import { parseOrThrow } from '../core/validation';
import { readServerTime } from '../outbox/leases';
import { MESSAGES } from '../outbox/table';
import type { GroupSummary, Where } from '../store/filter';
import type { Table } from '../store/table';
import type { TransactionManager } from '../transaction/manager';
import { LEGACY_STATES } from '../workflow/legacy';
import { WORKFLOWS } from '../workflow/tables';

export interface StatusOptions {
  /** Work that has been due for longer is a problem. Default 300,000. */
  maxLagMs?: number;
}

export interface Backlog {
  /** Items that are waiting for a worker now. */
  due: number;
  /** The time since the oldest of them became due. Null if none is. */
  oldestDueAgeMs: number | null;
}

export interface TopicStatus extends Backlog {
  topic: string;
  /** Messages that are due, delayed, leased or waiting for a retry. */
  pending: number;
  dead: number;
}

export interface WorkflowStatus extends Backlog {
  name: string;
  /** Workflows that are due, executing or waiting for a retry. */
  running: number;
  dead: number;
}

export interface StatusProblem {
  code: 'dead_letters' | 'overdue';
  kind: 'topic' | 'workflow' | 'holds';
  /** The topic, or the workflow's name. Empty for holds. */
  name: string;
  /** The number of dead letters, or of due items. */
  count: number;
  /** The problem and its remedy. */
  message: string;
}

export interface Status {
  /** Whether `problems` is empty. */
  ok: boolean;
  problems: StatusProblem[];
  /** The topics that have a pending or dead message. */
  topics: TopicStatus[];
  /** The names that have a running or dead workflow. */
  workflows: WorkflowStatus[];
}

/** A topic, a workflow name or the shop's holds. @internal */
export interface QueueStatus extends Backlog {
  kind: StatusProblem['kind'];
  name: string;
  pending: number;
  dead: number;
}

interface QueueTable {
  table: Table;
  nameColumn: string;
  /** The value of the `state` column in a pending row, and in a dead one. */
  states: { running: string; dead: string };
}

const QUEUE_TABLES = {
  topic: [{ table: MESSAGES, nameColumn: 'topic', states: { running: 'pending', dead: 'dead' } }],
  workflow: [
    { table: MESSAGES, nameColumn: 'topic', states: LEGACY_STATES },
    { table: WORKFLOWS, nameColumn: 'name', states: { running: 'running', dead: 'dead' } },
  ],
} satisfies Record<string, QueueTable[]>;

const statusOptions = z.strictObject({ maxLagMs: z.int().min(0).default(300_000) });

/** `otherQueues` are checked and reported to the gauges too. @internal */
export async function getStatus(
  callerManager: TransactionManager,
  options: StatusOptions = {},
  otherQueues: QueueStatus[] = [],
): Promise<Status> {
  const { maxLagMs } = parseOrThrow(statusOptions, options);
  // A health check has no tenant context for onBegin.
  const manager = callerManager.withoutOnBegin();
  const nowMs = await readServerTime(manager, { operation: 'once.getStatus' });
  const topics = await listQueues(manager, 'topic', nowMs);
  const workflows = await listQueues(manager, 'workflow', nowMs);
  const queues = [...topics, ...workflows, ...otherQueues];
  recordGauges(manager, queues);
  const problems = queues.flatMap((queue) => [...listProblems(queue, maxLagMs)]);
  return {
    ok: problems.length === 0,
    problems,
    topics: topics.map(({ name, pending, due, dead, oldestDueAgeMs }) => ({
      topic: name,
      pending,
      due,
      dead,
      oldestDueAgeMs,
    })),
    workflows: workflows.map(({ name, pending, due, dead, oldestDueAgeMs }) => ({
      name,
      running: pending,
      due,
      dead,
      oldestDueAgeMs,
    })),
  };
}

/** @internal */
export const toBacklog = (due: GroupSummary | undefined, nowMs: number): Backlog => ({
  due: due?.count ?? 0,
  oldestDueAgeMs: due ? nowMs - Date.parse(due.min) : null,
});

/** Reads only the index entries of pending and dead rows, however many rows have finished. */
async function listQueues(
  manager: TransactionManager,
  kind: keyof typeof QUEUE_TABLES,
  nowMs: number,
): Promise<QueueStatus[]> {
  const summarizeByName = async (
    state: 'running' | 'dead',
    where?: Where,
  ): Promise<Map<string, GroupSummary>> => {
    const totals = new Map<string, GroupSummary>();
    for (const { table, nameColumn, states } of QUEUE_TABLES[kind]) {
      const groups = await manager.read({ operation: 'once.getStatus' }, ({ store }) =>
        store.summarize({
          table,
          where: { state: states[state], ...where },
          groupBy: nameColumn,
          min: 'availableAt',
        }),
      );
      for (const { key, count, min } of groups) {
        const total = totals.get(key) ?? { count: 0, min };
        totals.set(key, { key, count: total.count + count, min: min < total.min ? min : total.min });
      }
    }
    return totals;
  };
  const now = new Date(nowMs).toISOString();
  const due = await summarizeByName('running', { availableAt: { lte: now } });
  const scheduled = await summarizeByName('running', { availableAt: { gt: now } });
  const dead = await summarizeByName('dead');
  return [...new Set([...due.keys(), ...scheduled.keys(), ...dead.keys()])].sort().map((name) => ({
    kind,
    name,
    pending: (due.get(name)?.count ?? 0) + (scheduled.get(name)?.count ?? 0),
    dead: dead.get(name)?.count ?? 0,
    ...toBacklog(due.get(name), nowMs),
  }));
}

const WORKER_OPTIONS = { topic: 'handlers', workflow: 'workflows', holds: 'shop' };

function* listProblems(queue: QueueStatus, maxLagMs: number): Generator<StatusProblem> {
  const { kind, name, due, dead, oldestDueAgeMs } = queue;
  const subject = { topic: `Topic "${name}"`, workflow: `Workflow "${name}"`, holds: 'Expired holds' }[kind];
  if (dead > 0) {
    const message = `${subject}: ${dead} dead ${dead === 1 ? 'letter' : 'letters'}. See \`orderonce dead-letters list\`.`;
    yield { code: 'dead_letters', kind, name, count: dead, message };
  }
  if (oldestDueAgeMs !== null && oldestDueAgeMs > maxLagMs) {
    const message =
      `${subject}: ${due} due, the oldest for ${Math.round(oldestDueAgeMs / 1000)} s, which exceeds maxLagMs (${maxLagMs}). ` +
      `Check that a worker is running, has it in \`${WORKER_OPTIONS[kind]}\` and keeps up.`;
    yield { code: 'overdue', kind, name, count: due, message };
  }
}

/** The queues that had work at the last status of each database. */
const recordedQueues = new WeakMap<object, QueueStatus[]>();

function recordGauges({ database }: TransactionManager, queues: QueueStatus[]): void {
  const instruments = getInstruments();
  if (!instruments) return;
  // A gauge keeps its last value, so a queue that has become empty is set to zero.
  const emptyQueues = (recordedQueues.get(database) ?? [])
    .filter(({ kind }) => kind !== 'holds')
    .map((queue) => ({ ...queue, due: 0, dead: 0, oldestDueAgeMs: null }));
  recordedQueues.set(database, queues);
  const latest = new Map([...emptyQueues, ...queues].map((queue) => [`${queue.kind} ${queue.name}`, queue]));
  for (const { kind, name, due, dead, oldestDueAgeMs } of latest.values()) {
    const attributes = { 'orderonce.kind': kind, 'orderonce.name': name };
    instruments.backlogSize.record(due, attributes);
    instruments.backlogAge.record((oldestDueAgeMs ?? 0) / 1000, attributes);
    instruments.deadLetters.record(dead, attributes);
  }
}
