import { defineTable, type RowOf, type TableDefinition } from '../store/table';

const WORKFLOW_DEFINITION = {
  name: 'OnceWorkflow',
  doc: 'One request to a workflow. Its steps are the rows of OnceWorkflowStep whose workflowId is its id.',
  columns: {
    id: { type: 'uuid', doc: 'As taken by getWorkflow, resolve, retryDeadLetter and cancelWorkflow.' },
    name: { type: 'text', exact: true, doc: 'As given to once.workflow.' },
    requestId: { type: 'text', exact: true, doc: 'The request that began it.' },
    scope: { type: 'text', exact: true, doc: "That request's scope; empty when there is none." },
    state: {
      type: 'text',
      length: 16,
      mutable: true,
      doc: 'running; dead (it needs an operator); finished; or cancelled.',
    },
    input: { type: 'json', nullable: true, mutable: true, doc: 'JSON. Deleted when it finishes.' },
    blockedStep: {
      type: 'text',
      nullable: true,
      mutable: true,
      doc: 'While dead: the call that it waits for, or the recorded step that its function did not reach.',
    },
    lastError: { type: 'text', nullable: true, length: 1000, mutable: true, doc: 'Why it last failed.' },
    cancelReason: {
      type: 'text',
      nullable: true,
      length: 1000,
      mutable: true,
      doc: 'As given to cancelWorkflow.',
    },
    createdAt: { type: 'timestamp', doc: 'When it began.' },
    endedAt: { type: 'timestamp', nullable: true, mutable: true, doc: 'When it finished or was cancelled.' },
    availableAt: {
      type: 'timestamp',
      mutable: true,
      doc: 'When it is next due to be resumed, or when it became dead.',
    },
    attempts: { type: 'int', mutable: true, doc: 'How many times a worker has leased it.' },
    reportedAttempts: {
      type: 'int',
      mutable: true,
      doc: 'The last of those attempts that recorded its failure. Later ones crashed, or are executing.',
    },
    leaseId: { type: 'uuid', nullable: true, mutable: true, doc: 'Set while a worker holds it.' },
    callWindowStartedAt: {
      type: 'timestamp',
      mutable: true,
      doc: 'giveUpAfterMs counts from here: when it began, or was last resolved or retried.',
    },
    keySeed: { type: 'uuid', doc: "Each call's idempotency key derives from this and the step's name." },
    sourceHash: {
      type: 'text',
      nullable: true,
      length: 16,
      doc: 'Identifies the function that began it, among definitions that share a name.',
    },
    importedResultCount: {
      type: 'int',
      nullable: true,
      doc: 'If orderonce 0.2.0 began it: how many results that release stored.',
    },
    version: { type: 'bigint', mutable: true, doc: 'A random number that changes whenever its steps do.' },
  },
  key: ['id'],
  indexes: [['state', 'name', 'availableAt'], ['requestId'], ['scope'], ['endedAt']],
} as const satisfies TableDefinition;

const STEP_DEFINITION = {
  name: 'OnceWorkflowStep',
  doc: 'One step of a workflow. A call has its row before it is made, and a write once it has a result.',
  columns: {
    workflowId: { type: 'uuid', doc: 'The id of its OnceWorkflow.' },
    name: { type: 'text', exact: true, doc: 'As given to step.write or step.call.' },
    kind: { type: 'text', length: 16, doc: 'write; call; or unknown, if orderonce 0.2.0 stored it.' },
    state: {
      type: 'text',
      length: 16,
      mutable: true,
      doc: 'blocked (a call that was not made); started (it may have taken effect); completed; refused; or resolved (by an operator).',
    },
    result: {
      type: 'json',
      nullable: true,
      mutable: true,
      doc: 'JSON: the value or the refusal. Deleted when the workflow finishes.',
    },
    idempotencyKey: { type: 'uuid', nullable: true, doc: 'The key that a call is given. Null for a write.' },
    attempts: { type: 'int', mutable: true, doc: 'For a call, counted before each attempt. 1 for a write.' },
    startedAt: { type: 'timestamp', nullable: true, mutable: true, doc: 'When it was first attempted.' },
    completedAt: { type: 'timestamp', nullable: true, mutable: true, doc: 'When it got its result.' },
    position: {
      type: 'int',
      nullable: true,
      mutable: true,
      doc: "Its result's position, from 1, in the order in which the function receives results.",
    },
    startedAfter: {
      type: 'int',
      doc: 'The position of the last result that the function had received when it began this step.',
    },
  },
  key: ['workflowId', 'name'],
} as const satisfies TableDefinition;

export const WORKFLOWS = defineTable(WORKFLOW_DEFINITION);
export const STEPS = defineTable(STEP_DEFINITION);

export const SETTINGS = defineTable({
  name: 'OnceSetting',
  doc: 'Values that belong to this database. Do not change installationId: idempotency keys derive from it.',
  columns: {
    name: { type: 'text', exact: true, length: 32, doc: 'installationId.' },
    value: { type: 'text', doc: 'A UUID.' },
  },
  key: ['name'],
});

export type WorkflowRow = RowOf<typeof WORKFLOW_DEFINITION>;
export type StepRow = RowOf<typeof STEP_DEFINITION>;

/** A workflow with all of its steps, as of one moment. */
export interface WorkflowSnapshot {
  workflow: WorkflowRow;
  steps: StepRow[];
}
