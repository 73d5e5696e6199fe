import type { StoredVerdict } from '../idempotency/callback-output';
import type { Change } from '../store/filter';
import { STEPS, type StepRow } from './tables';

export const hasResult = (step: StepRow | undefined): boolean => (step?.position ?? null) !== null;

export const getVerdict = ({ state, result }: StepRow): StoredVerdict => ({
  ok: state !== 'refused',
  text: result!,
});

const isSameResult = (a: StepRow, b: StepRow): boolean =>
  a.name === b.name && a.result === b.result && getVerdict(a).ok === getVerdict(b).ok;

/** Whether the step may have had an effect outside the database. */
const isRecordedCall = ({ kind, state }: StepRow): boolean =>
  kind !== 'write' && state !== 'blocked' && state !== 'refused';

/** One execution's view of a workflow's steps. Only `merge` takes time in proportion to their number. */
export class History {
  /** The steps that have a result, in the order of delivery. The unsaved ones are last. */
  results: StepRow[] = [];
  /** Results that had no transaction of their own: those of calls, and the refusals of writes. */
  readonly unsaved = new Map<string, StepRow>();
  private stored = new Map<string, StepRow>();
  private readonly reachedNames = new Set<string>();
  private unreachedCalls = new Set<string>();

  find(name: string): StepRow | undefined {
    return this.unsaved.get(name) ?? this.stored.get(name);
  }

  /** Returns false if the function has reached a step of this name before. */
  markReached(name: string): boolean {
    this.unreachedCalls.delete(name);
    return !this.reachedNames.has(name) && Boolean(this.reachedNames.add(name));
  }

  findUnreachedCall(): string | undefined {
    return this.unreachedCalls.values().next().value;
  }

  findUnreachedResult(): string | undefined {
    return this.results.find(({ name }) => !this.reachedNames.has(name))?.name;
  }

  /** `step` as it is with the next result. */
  withResult(step: StepRow, { ok, text }: StoredVerdict, completedAt: string): StepRow {
    const position = this.results.length + 1;
    return { ...step, state: ok ? 'completed' : 'refused', result: text, position, completedAt };
  }

  addUnsaved(step: StepRow): void {
    this.results.push(step);
    this.unsaved.set(step.name, step);
  }

  /** The change that stores `steps`, which may or may not have rows. */
  toChange(steps: StepRow[]): Change<StepRow> {
    const hasRow = ({ name }: StepRow): boolean => this.stored.has(name);
    return { table: STEPS, insert: steps.filter((step) => !hasRow(step)), update: steps.filter(hasRow) };
  }

  markSaved(steps: StepRow[]): void {
    for (const step of steps) {
      if (!this.unsaved.delete(step.name) && hasResult(step)) this.results.push(step);
      this.stored.set(step.name, step);
    }
  }

  /**
   * Adopts the stored steps. The function's next action depends only on its results and their order, so
   * that is possible if one list of results is a prefix of the other. Otherwise it returns false.
   */
  merge(steps: StepRow[]): boolean {
    const storedResults = steps.filter(hasResult).sort((a, b) => a.position! - b.position!);
    const isCompatible = this.results.every((step, index) =>
      index < storedResults.length ? isSameResult(step, storedResults[index]!) : this.unsaved.has(step.name),
    );
    if (!isCompatible) return false;
    this.results = [...storedResults, ...this.results.slice(storedResults.length)];
    for (const { name } of storedResults) this.unsaved.delete(name);
    this.stored = new Map(steps.map((step) => [step.name, step]));
    const callNames = new Set(steps.filter(isRecordedCall).map(({ name }) => name));
    this.unreachedCalls = callNames.difference(this.reachedNames);
    return true;
  }
}
