// Statements for a counter column in the application's own table.
import type { Counter } from '../../store/counter';
import type { ModelField } from '../../store/driver';
import { quoteName, type PostgresqlBuilder } from './builder';

const KEY_TYPES: Record<string, string> = {
  Int: 'int8',
  Integer: 'int8',
  SmallInt: 'int8',
  BigInt: 'int8',
  String: 'text',
  Text: 'text',
  VarChar: 'text',
  Char: 'bpchar',
  Uuid: 'uuid',
};

/** The type to cast an id to, so that the key's index is used. None for citext, whose name depends on the search path. */
export const findKeyType = ({ nativeType, type }: ModelField): string | undefined =>
  KEY_TYPES[nativeType ?? type];

const formatTable = ({ model }: Counter, builder: PostgresqlBuilder): string =>
  `${model.schema ? quoteName(model.schema) : builder.schema}.${quoteName(model.dbName)} stock`;

/** A query of the columns `requested` (the id as given), `id`, `delta` and `units`. It locks the rows in key order. */
export function formatCounterLock(
  counter: Counter,
  deltas: [id: string, delta: bigint][],
  builder: PostgresqlBuilder,
): string {
  const [key, type] = [quoteName(counter.key.dbName), findKeyType(counter.key)];
  const ids = builder.formatArray(
    deltas.map(([id]) => id),
    'text',
  );
  const amounts = builder.formatArray(
    deltas.map(([, delta]) => String(delta)),
    'text',
  );
  // The subquery hides the list's length from the planner, as in `formatRows`.
  return `SELECT requested, id, delta::numeric, units
    FROM (SELECT * FROM (SELECT unnest((SELECT ${ids})) AS requested, unnest(${amounts}) AS delta) list ORDER BY requested::${type}) line,
    LATERAL (SELECT stock.${key} AS id, stock.${quoteName(counter.column.dbName)} AS units FROM ${formatTable(counter, builder)}
      WHERE stock.${key} = line.requested::${type} LIMIT 1 FOR NO KEY UPDATE) found`;
}

/** Adds the deltas of the query `locked`, provided that `rowCount` distinct rows stay within their bounds. */
export function formatCounterUpdate(counter: Counter, rowCount: number, builder: PostgresqlBuilder): string {
  const timestamps = counter.timestamps.map(({ dbName, nativeType }) => {
    const now = builder.formatValue(new Date().toISOString(), 'text');
    return `, ${quoteName(dbName)} = ${now}::${nativeType === 'Timestamptz' ? 'timestamptz' : 'timestamp'}`;
  });
  const isInRange = `CASE WHEN delta < 0 THEN units + delta >= 0 ELSE units + delta <= ${counter.column.max} END`;
  return `UPDATE ${formatTable(counter, builder)}
    SET ${quoteName(counter.column.dbName)} = locked.units + locked.delta${timestamps.join('')}
    FROM locked WHERE stock.${quoteName(counter.key.dbName)} = locked.id
      AND (SELECT count(DISTINCT id) FROM locked WHERE ${isInRange}) = ${builder.formatValue(rowCount, 'int')}`;
}
