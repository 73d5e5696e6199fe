import type { RequestsQuery } from '../../idempotency/list-requests';
import { CliError, type CliCommand } from '../command';
import { withLibrary } from '../database/library';
import { PAGE_HELP, PAGE_OPTIONS, parsePageOptions, parseScope } from '../options';
import { createPageResult } from '../output';
import { describeRequestState } from './show';

export const requests: CliCommand = {
  summary: "List one user's or tenant's requests, newest first",
  usage: '--scope <scope> [--operation <name>]',
  help: `Pass a request id from the list to \`orderonce show\`.

  --scope <scope>  The user or tenant. Use --scope= for requests that have none
  --operation      Only this operation, such as shop.placeOrder
${PAGE_HELP}`,
  options: { scope: { type: 'string' }, operation: { type: 'string' }, ...PAGE_OPTIONS },
  operandCount: 0,

  async run({ options }) {
    if (options.scope === undefined) {
      throw new CliError(
        'usage',
        "--scope is required. Pass the user's or tenant's id, or --scope= for none.",
      );
    }
    const query: RequestsQuery = {
      scope: parseScope(options.scope),
      operation: options.operation,
      ...parsePageOptions(options),
    };
    const page = await withLibrary(options, ({ once }) => once.listRequests(query));
    return createPageResult(page, 'There are no matching requests.', (request) => ({
      time: request.createdAt,
      'request id': request.requestId,
      operation: request.operation,
      state: describeRequestState(request),
    }));
  },
};
