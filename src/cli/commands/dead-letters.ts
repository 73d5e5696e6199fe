import { CliError, type CliCommand } from '../command';
import { withLibrary } from '../database/library';
import { PAGE_HELP, PAGE_OPTIONS, parsePageOptions } from '../options';
import { createPageResult, formatLastError } from '../output';

export const listDeadLetters: CliCommand = {
  summary: 'List the messages and workflows that are no longer retried',
  usage: '[--topic <topic>]',
  help: `With --json it includes each payload.

  --topic <topic>  Only this topic or workflow name
${PAGE_HELP}`,
  options: { topic: { type: 'string' }, ...PAGE_OPTIONS },
  operandCount: 0,

  async run({ options }) {
    const query = { topic: options.topic, ...parsePageOptions(options) };
    const page = await withLibrary(options, ({ once }) => once.listDeadLetters(query));
    return createPageResult(page, 'There are no dead letters.', (letter) => ({
      id: letter.id,
      kind: letter.workflow ? 'workflow' : 'message',
      topic: letter.topic,
      'request id': letter.requestId,
      'last error': formatLastError(letter.lastError),
    }));
  },
};

export const retryDeadLetters: CliCommand = {
  summary: 'Make a dead letter, or all of one topic, due again',
  usage: '<id> | --topic <topic>',
  help: `A worker then runs it with a new set of attempts. It exits with 1 if there was none to retry.

  --topic <topic>  Retry every dead letter of this topic or workflow name`,
  options: { topic: { type: 'string' } },
  operandCount: [0, 1],

  async run({ options, operands: [id] }) {
    const { topic } = options;
    if ((id === undefined) === (topic === undefined)) {
      throw new CliError('usage', "Pass either a dead letter's id or --topic.");
    }
    const { retried } = await withLibrary(options, async ({ once }) =>
      topic === undefined
        ? { retried: Number(await once.retryDeadLetter(id!)) }
        : once.retryDeadLetters({ topic }),
    );
    const line =
      retried > 0
        ? `Dead letters retried: ${retried}.`
        : `There is no dead letter with the ${topic === undefined ? `id ${id}` : `topic ${topic}`}.`;
    return { ok: retried > 0, data: { retried }, lines: [line] };
  },
};

export const discardDeadLetter: CliCommand = {
  summary: 'Delete a dead message',
  usage: '<id>',
  help: 'This cannot be undone. For a dead workflow, use `orderonce workflows cancel`.',
  options: {},
  operandCount: 1,

  async run({ options, operands: [id] }) {
    const discarded = await withLibrary(options, ({ once }) => once.discardDeadLetter(id!));
    const line = discarded
      ? `Discarded ${id}.`
      : `There is no dead message with the id ${id}. For a workflow, use \`orderonce workflows cancel\`.`;
    return { ok: discarded, data: { discarded }, lines: [line] };
  },
};
