import type { WorkflowDetails, WorkflowsQuery } from '../../workflow/types';
import { CliError, type CliCommand, type CommandResult } from '../command';
import { withLibrary } from '../database/library';
import { PAGE_HELP, PAGE_OPTIONS, parsePageOptions, parseScope } from '../options';
import { createPageResult, formatJson, formatLastError, INDENT } from '../output';

export const listWorkflows: CliCommand = {
  summary: 'List workflows',
  usage: '[--name <name>] [--state <state>] [--scope <scope>]',
  help: `
  --name <name>    Only workflows of this name
  --state <state>  running, dead, finished or cancelled
  --scope <scope>  Only this user's or tenant's
${PAGE_HELP}`,
  options: {
    name: { type: 'string' },
    state: { type: 'string' },
    scope: { type: 'string' },
    ...PAGE_OPTIONS,
  },
  operandCount: 0,

  async run({ options }) {
    const query: WorkflowsQuery = {
      name: options.name,
      state: options.state as WorkflowsQuery['state'],
      ...(options.scope !== undefined && { scope: parseScope(options.scope) }),
      ...parsePageOptions(options),
    };
    const page = await withLibrary(options, ({ once }) => once.listWorkflows(query));
    return createPageResult(page, 'There are no matching workflows.', (workflow) => ({
      id: workflow.id,
      name: workflow.name,
      state: workflow.state,
      scope: workflow.scope,
      'request id': workflow.requestId,
      'last error': formatLastError(workflow.lastError),
    }));
  },
};

export const showWorkflow: CliCommand = {
  summary: 'Print a workflow with its steps and their idempotency keys',
  usage: '<id>',
  help: 'It exits with 1 if there is no such workflow.',
  options: {},
  operandCount: 1,

  async run({ options, operands: [id] }) {
    const workflow = await withLibrary(options, ({ once }) => once.getWorkflow(id!));
    if (!workflow) return createNotFoundResult(id!);
    return { ok: true, data: { workflow }, lines: formatWorkflow(workflow) };
  },
};

export const cancelWorkflow: CliCommand = {
  summary: 'Stop a workflow from beginning any further step',
  usage: '<id> --reason <reason>',
  help: `It undoes nothing. It prints the steps that ran or may have run, for you to compensate.
It exits with 1 if the workflow does not exist or has finished.

  --reason         Stored with the workflow`,
  options: { reason: { type: 'string' } },
  operandCount: 1,

  async run({ options, operands: [id] }) {
    const reason = options.reason?.trim();
    if (!reason) throw new CliError('usage', '--reason is required, such as --reason "Refunded by support".');
    const workflow = await withLibrary(options, ({ once }) => once.cancelWorkflow(id!, { reason }));
    if (!workflow) return createNotFoundResult(id!);
    const ok = workflow.state === 'cancelled';
    const summary = ok
      ? 'The workflow is cancelled. No step was undone.'
      : 'The workflow had already finished.';
    return { ok, data: { workflow }, lines: [...formatWorkflow(workflow), '', summary] };
  },
};

const createNotFoundResult = (id: string): CommandResult => ({
  ok: false,
  data: { workflow: null },
  lines: [`There is no workflow with the id ${id}.`],
});

export function formatWorkflow(workflow: WorkflowDetails): string[] {
  const { id, name, state, attempts, dueAt, blockedStep, lastError, cancelReason, steps } = workflow;
  const summary = [
    `${name}, ${state}, attempts: ${attempts}`,
    dueAt && `due at ${dueAt}`,
    blockedStep && `blocked on step: ${blockedStep}`,
    lastError && `last error: ${formatLastError(lastError)}`,
    cancelReason && `reason: ${cancelReason}`,
  ];
  return [
    `Workflow  ${id}: ${summary.filter(Boolean).join(', ')}`,
    ...steps.map((step) => {
      const details = [
        step.state,
        `attempts: ${step.attempts}`,
        step.idempotencyKey && `idempotency key: ${step.idempotencyKey}`,
        step.result !== null && `result: ${formatJson(step.result)}`,
      ];
      return `${INDENT}step ${step.name}: ${details.filter(Boolean).join(', ')}`;
    }),
  ];
}
