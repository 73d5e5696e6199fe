// An execution's commits. The first inserts a running record and the workflow's row. Each later one starts
// with an update of that row at the version last seen, which locks it. If the version has changed, the journal
// reloads, and plans the commit again. The last one gives the record its outcome.
//
// Every commit also saves the unsaved results. So no write or call takes effect before all that the function
// has received is stored, and an execution that has seen anything else restarts with nothing to undo.
import { Fault } from '../core/faults';
import { Mutex } from '../core/mutex';
import { createTimeOrderedId } from '../core/time';
import { RefusalResult, type StoredVerdict } from '../idempotency/callback-output';
import {
  completeRunningRecord,
  createRunningRecord,
  findRecords,
  insertOrFindRecord,
  isRunning,
} from '../idempotency/record';
import type { Request } from '../idempotency/request';
import type { CallbackOptions } from '../idempotency/run';
import { runCallback } from '../idempotency/run-callback';
import { readOutcome } from '../idempotency/stored-outcome';
import type { RecordKey, RecordRow } from '../idempotency/table';
import { getServerTimestamp } from '../outbox/leases';
import type { Call } from '../scheduling/call';
import type { Change } from '../store/filter';
import type { TransactionManager } from '../transaction/manager';
import { retry } from '../transaction/retry';
import type { DataAccess, Transaction } from '../transaction/transaction';
import { ConcurrentExecutionError, RequestCompletedError } from './errors';
import { hasResult, History } from './history';
import { deriveKeySeed, getInstallationId } from './keys';
import type { Edit, Plan } from './plans';
import { createVersion, lockWorkflow, toRunning, type WorkflowChange } from './rows';
import { STEPS, WORKFLOWS, type StepRow, type WorkflowRow } from './tables';

/** The delay after the first commit before `resume` may lease the workflow. */
const RESUME_DELAY_MS = 30_000;

/** A request that may not have begun yet. */
interface NewWorkflow {
  request: Request;
  /** As stored text. */
  input: string;
  sourceHash: string;
}

interface CommitOptions extends CallbackOptions {
  signal: AbortSignal;
  /** The name of the step, if the commit is a write. */
  step?: string;
}

/** What to apply to the journal once a commit has succeeded. */
interface Committed {
  workflow: WorkflowRow;
  steps: StepRow[];
}

export class Journal {
  readonly history = new History();
  /** As last seen. Undefined until the workflow is known to have begun. */
  workflow?: WorkflowRow;
  /** Is called after each change to `history`. */
  onChange?: () => void;
  private hasRecord: boolean;
  private readonly firstCommits = new Set<Call>();
  private readonly mutex = new Mutex();

  /** Without `start`, the workflow has begun, and `load` must be called first. */
  constructor(
    readonly manager: TransactionManager,
    readonly id: RecordKey,
    private readonly start?: NewWorkflow,
  ) {
    this.hasRecord = !start;
  }

  get input(): string {
    return this.workflow?.input ?? this.start!.input;
  }

  /** Also true while the first COMMIT may be in flight. */
  get mayHaveBegun(): boolean {
    return this.hasRecord || this.firstCommits.values().some((call) => call.mayHaveCommitted);
  }

  /** By the database's clock. */
  getTimestamp(): string {
    return getServerTimestamp(this.manager);
  }

  /** Reads the workflow, if it has begun. */
  load(signal: AbortSignal): Promise<void> {
    const options = { operation: 'once.workflow', requestId: this.id.requestId, signal };
    return this.mutex.runExclusive(() => retry(this.manager.settings, options, (call) => this.reload(call)));
  }

  /** Adds a call's result, to be saved by the next commit. A result that another execution has stored takes precedence. */
  addResult(name: string, verdict: StoredVerdict): Promise<void> {
    // A write that is in flight has already been given the next position.
    return this.mutex.runExclusive(async () => this.addUnsaved(this.history.find(name)!, verdict));
  }

  /** Returns false if `plan` had nothing to commit. Steps that run concurrently commit one at a time. */
  commit({ signal, ...options }: CommitOptions, plan: Plan): Promise<boolean> {
    const { manager, id } = this;
    const callOptions = {
      operation: options.step ? id.operation : 'once.workflow',
      step: options.step,
      requestId: id.requestId,
      signal,
      getCompletionType: (result: unknown) => (result ? 'done' : 'replay') as 'done' | 'replay',
    };
    return this.mutex.runExclusive(async () => {
      const keySeed = this.workflow?.keySeed ?? deriveKeySeed(await getInstallationId(manager, signal), id);
      let plannedStep: StepRow | undefined;
      const trackedPlan: Plan = (workflow, now) => {
        const edit = plan(workflow, now);
        plannedStep = edit?.step;
        return edit;
      };
      const result = await retry(manager.settings, callOptions, (call) =>
        this.commitOrReload(call, options, keySeed, trackedPlan).catch((error: unknown) =>
          error instanceof RefusalResult ? error : Promise.reject(error),
        ),
      );
      if (result instanceof RefusalResult) this.addUnsaved(plannedStep!, result);
      else if (result) {
        this.hasRecord = true;
        this.workflow = result.workflow;
        this.history.markSaved(result.steps);
        this.onChange?.();
      }
      return result !== undefined;
    });
  }

  private addUnsaved(step: StepRow, verdict: StoredVerdict): void {
    if (hasResult(step)) return;
    this.history.addUnsaved(this.history.withResult(step, verdict, this.getTimestamp()));
    this.onChange?.();
  }

  private async commitOrReload(
    call: Call,
    options: Omit<CommitOptions, 'signal'>,
    keySeed: string,
    plan: Plan,
  ): Promise<Committed | undefined> {
    const { manager } = this;
    const callbackOf = options.step && `${this.id.operation} ${options.step}`;
    while (!call.isSettled) {
      const { workflow } = this;
      // Under load, workflows that have begun go before new ones.
      const settings = { isolationLevel: options.isolationLevel, callbackOf, isUrgent: this.hasRecord };
      let committed: Committed | undefined;
      if (workflow) {
        const now = this.getTimestamp();
        const reactivation = this.getReactivation(workflow, now);
        const edit = plan({ ...workflow, ...reactivation }, now);
        if (!edit) return undefined;
        const change = { ...reactivation, ...edit.change, version: createVersion() };
        const update = (access: DataAccess) => this.update(access, workflow, { ...edit, change }, options);
        committed = await (edit.work
          ? manager.runTransaction([call], settings, update)
          : manager.runInAutocommitIfPossible([call], { ...settings, access: 'write' }, update));
      } else {
        committed = await manager.runTransaction([call], settings, (tx) => {
          this.firstCommits.add(call);
          return this.begin(tx, keySeed, plan, options);
        });
      }
      if (committed) return committed;
      await this.reload(call);
      if (workflow && workflow.version === this.workflow!.version && workflow.state === this.workflow!.state)
        throw new Fault('race', new Error(`A row of ${WORKFLOWS.name} could be read, but not updated.`));
    }
    return undefined;
  }

  /** A dead letter continues if the call that it waits for was still in flight, and has now returned. */
  private getReactivation({ state, blockedStep }: WorkflowRow, now: string): WorkflowChange | undefined {
    return state === 'dead' && this.history.unsaved.has(blockedStep!) ? toRunning(now) : undefined;
  }

  /** Returns undefined if the request has already begun. */
  private async begin(
    tx: Transaction,
    keySeed: string,
    plan: Plan,
    options: CallbackOptions,
  ): Promise<Committed | undefined> {
    const { request, input, sourceHash } = this.start!;
    const localTime = new Date().toISOString();
    const id = createTimeOrderedId(localTime);
    const existing = await insertOrFindRecord(tx, createRunningRecord(request, id, localTime));
    if (existing) {
      tx.needsNoCommit = true;
      return void (await this.checkRecord(existing));
    }
    const nowMs = await tx.session.getServerTime();
    const now = new Date(nowMs).toISOString();
    const initial: WorkflowRow = {
      id,
      name: request.id.operation,
      requestId: request.id.requestId,
      scope: request.id.scope,
      state: 'running',
      input,
      blockedStep: null,
      lastError: null,
      cancelReason: null,
      createdAt: now,
      endedAt: null,
      availableAt: new Date(nowMs + RESUME_DELAY_MS).toISOString(),
      attempts: 0,
      reportedAttempts: 0,
      leaseId: null,
      callWindowStartedAt: now,
      keySeed,
      sourceHash,
      importedResultCount: null,
      version: createVersion(),
    };
    // With no stored step, every plan has something to commit.
    const edit = plan(initial, now)!;
    const workflow = { ...initial, ...edit.change };
    const { steps, changes } = await this.applyEdit(tx, id, edit, options);
    await tx.store.save([{ table: WORKFLOWS, insert: [workflow] }, ...changes]);
    return { workflow, steps };
  }

  /** Returns undefined if the row has changed. Without `edit.work` it is one Store call. */
  private async update(
    access: DataAccess,
    workflow: WorkflowRow,
    edit: Edit,
    options: CallbackOptions,
  ): Promise<Committed | undefined> {
    const { id, version, state } = workflow;
    const condition = { table: WORKFLOWS, where: { id, version, state }, data: edit.change! };
    if (edit.work && !(await access.store.saveIf(condition, []))) return undefined;
    const { steps, changes } = await this.applyEdit(access, id, edit, options);
    if (edit.work) await access.store.save(changes);
    else if (!(await access.store.saveIf(condition, changes))) return undefined;
    return { workflow: { ...workflow, ...edit.change }, steps };
  }

  /** Runs the edit's callback, and returns all that must be saved apart from the workflow's row. */
  private async applyEdit(
    access: DataAccess,
    workflowId: string,
    { step, work, outcome }: Edit,
    { lockKey }: CallbackOptions,
  ): Promise<{ steps: StepRow[]; changes: Change[] }> {
    const { history } = this;
    // A write that refused before the workflow began has the id of a row that was rolled back.
    const steps = Array.from(history.unsaved.values(), (unsaved) => ({ ...unsaved, workflowId }));
    if (outcome) {
      const patch = { where: { workflowId, position: { not: null } }, data: { result: null } };
      const lastSteps = history.toChange(steps.map((unsaved) => ({ ...unsaved, result: null })));
      return {
        steps,
        changes: [{ table: STEPS, patch }, lastSteps, completeRunningRecord(this.id, outcome)],
      };
    }
    const output = work && (await runCallback(access as Transaction, this.id, work, lockKey));
    if (step)
      steps.push(
        output ? history.withResult(step, { ok: true, text: output.result }, this.getTimestamp()) : step,
      );
    return { steps, changes: [history.toChange(steps), ...(output?.changes ?? [])] };
  }

  /** Throws unless the record is that of this request, and running. */
  private async checkRecord(record: RecordRow): Promise<void> {
    const hash = this.start?.request.hash ?? record.requestHash!;
    if (!isRunning(record) || record.requestHash !== hash)
      throw new RequestCompletedError(await readOutcome(this.manager, record, hash));
    this.hasRecord = true;
  }

  private async reload(call: Call): Promise<void> {
    const snapshot = await this.manager.runTransaction([call], { isUrgent: this.hasRecord }, async (tx) => {
      const [record] = await findRecords(tx, [this.id]);
      if (!record && !this.hasRecord) return undefined;
      if (record) await this.checkRecord(record);
      const locked = record && (await lockWorkflow(tx, record.outcome!));
      if (!locked)
        throw new Error(`The rows of request ${this.id.requestId} are missing, as after a restore.`);
      // It ended while the lock was awaited. The retry reads its outcome.
      if (locked.workflow.endedAt) throw new Fault('race');
      return locked;
    });
    // The mutex of a call that has ended has been released.
    if (!snapshot || call.isSettled) return;
    const { workflow, steps } = snapshot;
    // Equal inputs may differ in the order of their keys, and a provider would then see other parameters.
    const isSameInput = !this.start || workflow.input === this.input;
    if (!isSameInput || !this.history.merge(steps)) throw new ConcurrentExecutionError();
    this.workflow = workflow;
    this.onChange?.();
  }
}
