import { isOrderOnceError } from '../../core/errors';
import type { SessionContext } from '../../store/dialect';
import type { Table } from '../../store/table';
import type { TextRow } from './statements';

type Setup = [schemaName: string, dateStyle: string, encoding: string];

const READ_SETUP = `SELECT quote_ident(nspname) AS result,
    json_build_array(nspname, current_setting('DateStyle'), current_setting('server_encoding'))::text AS detail
  FROM pg_locks JOIN pg_class ON pg_class.oid = relation JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE pid = pg_backend_pid() AND relname = $1`;

/**
 * Returns the schema of `table`, quoted for SQL, or else a problem. The adapter's `schema` option and `@@schema`
 * do not reach raw SQL. So Prisma reads the table once, and the lock that this leaves shows which schema it used.
 */
export async function inspectSetup(
  { executor, connection }: SessionContext,
  table: Table,
): Promise<{ schema: string } | { problem: string }> {
  // `?schema=public` is in most URLs, also where `@@schema` puts the models elsewhere.
  const urlSchema = connection?.schema === 'public' ? undefined : connection?.schema;
  await executor.touchTable(table).catch((error: unknown) => {
    if (urlSchema && isOrderOnceError(error))
      error.message += ` ${describeSchemaConflict(urlSchema, 'may be using another')}`;
    throw error;
  });
  const [row] = await executor.query<TextRow>(READ_SETUP, [table.name]);
  if (!row) return { problem: `The model ${table.name} must keep its table name.` };
  const problem = findProblem(JSON.parse(row.detail!), urlSchema);
  return problem ? { problem } : { schema: row.result };
}

function findProblem(
  [schemaName, dateStyle, encoding]: Setup,
  urlSchema: string | undefined,
): string | undefined {
  if (urlSchema && urlSchema !== schemaName) return describeSchemaConflict(urlSchema, `uses "${schemaName}"`);
  if (!dateStyle.startsWith('ISO')) {
    return (
      `The connection's DateStyle is "${dateStyle}", in which Prisma cannot read times. ` +
      "Set it to ISO, as with ALTER ROLE ... SET DateStyle = 'ISO'."
    );
  }
  // SQL_ASCII stores whatever bytes it is given.
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    return `The database's encoding is ${encoding}, which cannot hold every name and id. It must be UTF8.`;
  }
  return undefined;
}

const describeSchemaConflict = (urlSchema: string, clientUsage: string): string =>
  `The database URL has ?schema=${urlSchema}, but the Prisma client ${clientUsage}. ` +
  `Prisma's adapter does not read it from the URL: pass it as in new PrismaPg(poolConfig(url), { schema: '${urlSchema}' }).`;
