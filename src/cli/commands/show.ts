import { readAsJson } from '../../core/serialization';
import { parse, requestId } from '../../core/validation';
import type { Scope } from '../../idempotency/request';
import type { RecordRow } from '../../idempotency/table';
import type { MessageRow } from '../../outbox/table';
import type { Order } from '../../shop/order';
import type { MovementRow } from '../../shop/tables';
import { CliError, type CliCommand } from '../command';
import { withLibrary, type Library } from '../database/library';
import { readRequestTrace, type RequestKey } from '../database/request-trace';
import { parseScope } from '../options';
import { formatLastError, INDENT } from '../output';
import { formatWorkflow } from './workflows';

export const show: CliCommand = {
  summary: 'Print what a request did, or the history of an order',
  usage: '<request id | order id | order number> [--scope <scope>]',
  help: `It prints results, workflows, orders, stock movements and messages. It exits with 1 if nothing matches.

  --scope <scope>  Only requests in this scope. Default: every scope`,
  options: { scope: { type: 'string' } },
  operandCount: 1,

  async run({ options, operands }) {
    const parsed = parse(requestId, operands[0]!.trim());
    if (!parsed.ok) throw new CliError('usage', `The id ${parsed.error.issues[0]!.message}.`);
    const id = parsed.value;
    const { records, workflows, orders, movements, messages } = await withLibrary(
      options,
      async (library) => {
        const trace = await readRequestTrace(library, id, options.scope?.trim());
        return { ...trace, workflows: await readWorkflows(library, trace.keys) };
      },
    );
    const lines = [
      ...records.flatMap((record) => formatRecord(record, id)),
      ...workflows.flatMap(formatWorkflow),
      ...orders.flatMap(formatOrder),
      ...movements.map(formatMovement),
      ...messages.map(formatMessage),
    ];
    const data = {
      requestId: id,
      records: records.map((row) => ({
        ...row,
        outcome: row.state === 'running' ? null : readAsJson(row.outcome ?? 'null'),
      })),
      workflows,
      orders,
      movements,
      messages: messages.map((row) => ({ ...row, payload: readAsJson(row.payload) })),
    };
    if (lines.length > 0) return { ok: true, data, lines };
    return {
      ok: false,
      data,
      lines: [`Nothing is stored under ${id}. A request that is still running may yet commit.`],
    };
  },
};

async function readWorkflows({ once }: Library, keys: RequestKey[]) {
  const workflows = [];
  for (const key of keys) {
    const scope: { scope?: Scope } = key.scope === undefined ? {} : { scope: parseScope(key.scope) };
    const { items } = await once.listWorkflows({ requestId: key.requestId, ...scope, limit: 500 });
    for (const { id } of items) workflows.push(await once.getWorkflow(id));
  }
  // A workflow may be pruned between the two reads.
  return workflows.filter((workflow) => workflow !== null);
}

export function describeRequestState({ state, applied }: Pick<RecordRow, 'state' | 'applied'>): string {
  if (state === 'running' || state === 'abandoned') return state;
  return applied ? 'applied' : 'refused';
}

function formatRecord(record: RecordRow, searchedId: string): string[] {
  const { operation, scope, state, outcome, createdAt } = record;
  const time = `${state === 'running' ? 'since' : 'at'} ${createdAt}`;
  const id = record.requestId === searchedId ? '' : `, request id: ${record.requestId}`;
  return [
    `Request   ${operation}${scope && ` in scope ${scope}`}: ${describeRequestState(record)} ${time}${id}`,
    ...(state === 'running' || state === 'abandoned' ? [] : [`${INDENT}result: ${outcome ?? '(pruned)'}`]),
  ];
}

const formatOrder = ({ id, number, status, customer, totalMinor, currency, lines }: Order): string[] => [
  `Order     ${id}: now ${status}, number ${number}, customer ${customer.id}, total ${totalMinor} (${currency}, minor units)`,
  ...lines.map(
    ({ quantity, sku, unitPriceMinor, fulfilled, cancelled, returned }) =>
      `${INDENT}${quantity} x ${sku} at ${unitPriceMinor}: ${fulfilled} fulfilled, ${cancelled} cancelled, ${returned} returned`,
  ),
];

const formatMovement = ({ kind, delta, sku, location, onHandAfter }: MovementRow): string =>
  `Movement  ${kind}: ${delta > 0 ? '+' : ''}${delta} ${sku} at ${location}, leaving ${onHandAfter} on hand`;

const formatMessage = ({ id, topic, state, attempts, lastError }: MessageRow): string =>
  `Message   ${id}: ${topic}, ${state}, attempts: ${attempts}${lastError ? `, last error: ${formatLastError(lastError)}` : ''}`;
