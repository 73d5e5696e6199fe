import { defineTable, type RowOf, type TableDefinition } from '../store/table';
import { createTimeOrderedId } from '../core/time';

const DEFINITION = {
  name: 'OutboxMessage',
  doc: 'A message that exists only if the request that enqueued it committed.',
  columns: {
    id: { type: 'uuid', doc: 'The same on every delivery.' },
    topic: { type: 'text', doc: 'As given to enqueue.' },
    payload: {
      type: 'json',
      mutable: true,
      doc: 'JSON.',
    },
    state: {
      type: 'text',
      length: 16,
      mutable: true,
      doc: 'pending, delivered or dead. Or workflow or workflow_dead: a workflow that orderonce 0.2.0 left unfinished.',
    },
    attempts: { type: 'int', mutable: true, doc: 'How many times a worker has taken it.' },
    lastError: {
      type: 'text',
      nullable: true,
      length: 1000,
      mutable: true,
      doc: 'Why it last failed.',
    },
    requestId: { type: 'text', exact: true, doc: 'The request that it comes from.' },
    scope: { type: 'text', doc: "That request's scope; empty when there is none." },
    createdAt: { type: 'timestamp', doc: 'When it was enqueued.' },
    availableAt: {
      type: 'timestamp',
      mutable: true,
      doc: 'When it is next due, or when it became delivered or dead.',
    },
    leaseId: { type: 'uuid', nullable: true, mutable: true, doc: 'Set while a worker holds it.' },
  },
  key: ['id'],
  indexes: [['state', 'availableAt'], ['requestId'], ['state', 'scope'], ['state', 'topic', 'availableAt']],
} as const satisfies TableDefinition;

export const MESSAGES = defineTable(DEFINITION);

export type MessageRow = RowOf<typeof DEFINITION>;

/** `nowMs` is on the database's clock, by which a message becomes due. */
export function createMessageRow(
  { requestId, scope }: Pick<MessageRow, 'requestId' | 'scope'>,
  topic: string,
  payload: string,
  delayMs: number,
  nowMs = Date.now(),
): MessageRow {
  const createdAt = new Date(nowMs).toISOString();
  const unsent = { state: 'pending', attempts: 0, lastError: null, leaseId: null };
  return {
    id: createTimeOrderedId(new Date().toISOString()),
    topic,
    payload,
    ...unsent,
    requestId,
    scope,
    createdAt,
    availableAt: delayMs === 0 ? createdAt : new Date(nowMs + delayMs).toISOString(),
  };
}
