import { defineTable, type RowOf, type TableDefinition } from '../store/table';

const DEFINITION = {
  name: 'IdempotencyRecord',
  doc: 'One request id and its outcome, written in the same transaction as the work.',
  columns: {
    requestId: { type: 'text', exact: true, doc: 'Names the request across its retries.' },
    operation: {
      type: 'text',
      exact: true,
      doc: 'The name of the once.run operation, the workflow or the shop command.',
    },
    scope: {
      type: 'text',
      exact: true,
      doc: 'The tenant or user that the id belongs to; empty when there is none.',
    },
    state: {
      type: 'text',
      length: 16,
      mutable: true,
      doc: 'answered; pruned (its outcome is deleted); abandoned (it will never run); or running (an unfinished workflow).',
    },
    applied: {
      type: 'boolean',
      mutable: true,
      doc: 'Whether the request took effect. True while running, since some of it may have.',
    },
    outcome: {
      type: 'json',
      nullable: true,
      mutable: true,
      doc: 'JSON: the value if applied, otherwise the refusal. While running, the id of its OnceWorkflow.',
    },
    requestHash: {
      type: 'text',
      nullable: true,
      length: 80,
      doc: 'Detects reuse of the id with other input. Null if abandoned.',
    },
    createdAt: {
      type: 'timestamp',
      mutable: true,
      doc: 'When it was answered or abandoned. While running, when it began.',
    },
  },
  key: ['requestId', 'operation', 'scope'],
  indexes: [
    ['state', 'createdAt'],
    ['state', 'scope'],
    ['scope', 'createdAt'],
  ],
  checks: ['hash'],
} as const satisfies TableDefinition;

export const RECORDS = defineTable(DEFINITION);

export type RecordRow = RowOf<typeof DEFINITION>;
export type RecordKey = Pick<RecordRow, 'requestId' | 'operation' | 'scope'>;
