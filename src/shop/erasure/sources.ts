// The tables outside the shop that can hold a copy of an order.
import { RECORDS } from '../../idempotency/table';
import { MESSAGES } from '../../outbox/table';
import type { Table } from '../../store/table';
import { LEGACY_STATES } from '../../workflow/legacy';
import { STEPS, WORKFLOWS } from '../../workflow/tables';

type MapText = (stored: string) => string;

export interface CopySource {
  /** Unless it is a `child`, it has `requestId` and `scope`, and an index that starts with `requestId`. */
  table: Table;
  /** The states in which `valueColumn` holds stored values. Default: all. */
  states?: string[];
  valueColumn: string;
  /** Replaces each stored value in the text of `valueColumn`. Default: that text is one value. */
  mapValues?(text: string, map: MapText): string;
  /** Columns of free text, such as an error message. */
  textColumns?: string[];
  /** A table whose key starts with this table's `id`. */
  child?: CopySource;
}

/** Release 0.2.0 kept a workflow's input and its steps' results in one payload. */
function mapLegacyWorkflow(payload: string, map: MapText): string {
  const workflow: { input: string; steps: [string, { text: string }][] } = JSON.parse(payload);
  const steps = workflow.steps.map(([name, result]) => [name, { ...result, text: map(result.text) }]);
  return JSON.stringify({ ...workflow, input: map(workflow.input), steps });
}

const OUTBOX = { table: MESSAGES, valueColumn: 'payload', textColumns: ['lastError'] };

export const COPY_SOURCES: CopySource[] = [
  { table: RECORDS, states: ['answered'], valueColumn: 'outcome' },
  { ...OUTBOX, states: ['pending', 'delivered', 'dead'] },
  { ...OUTBOX, states: Object.values(LEGACY_STATES), mapValues: mapLegacyWorkflow },
  {
    table: WORKFLOWS,
    valueColumn: 'input',
    textColumns: ['lastError', 'cancelReason'],
    child: { table: STEPS, valueColumn: 'result' },
  },
];
