// Writes prisma/<provider>/once.prisma and shop.prisma from the table definitions.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROVIDERS, type Provider } from '../src/store/driver';
import type { Column, Table } from '../src/store/table';
import { ONCE_TABLES } from '../src/once/runtime';
import { defineShopTables } from '../src/shop/tables';

const PARTS = {
  once: { heading: 'request ids and the outbox. Times are UTC.', tables: ONCE_TABLES as Table[] },
  shop: {
    heading: 'products, stock and orders. Times are UTC; money is in minor units.',
    tables: Object.values<Table>(defineShopTables()),
  },
};

const SCALARS = {
  text: 'String',
  json: 'String',
  uuid: 'String',
  int: 'Int',
  bigint: 'BigInt',
  boolean: 'Boolean',
  timestamp: 'DateTime',
};

const getLength = ({ type, length = 255 }: Column): number => (type === 'uuid' ? 36 : length);

interface SchemaDialect {
  getNativeType(column: Column): string | undefined;
  /** Whether each foreign key must have an index that starts with its columns. */
  indexesForeignKeys?: true;
  /** A larger primary key is declared nonclustered. */
  maxClusteredKeyBytes?: number;
}

const DIALECTS: Record<Provider, SchemaDialect> = {
  postgresql: { getNativeType: ({ type }) => (type === 'uuid' ? 'Uuid' : undefined) },
  mysql: {
    getNativeType(column) {
      if (column.type === 'json') return 'MediumText';
      return `${column.type === 'uuid' || column.fixedLength ? 'Char' : 'VarChar'}(${getLength(column)})`;
    },
    indexesForeignKeys: true,
  },
  sqlserver: {
    getNativeType: (column) => `NVarChar(${column.type === 'json' ? 'Max' : getLength(column)})`,
    maxClusteredKeyBytes: 900,
  },
};

type Field = { doc?: string; name: string; type: string; attributes: string[] };

/** Aligns a block of fields in columns, as `prisma format` does. */
function alignFields(fields: Field[]): string[] {
  const getWidth = (part: 'name' | 'type'): number => Math.max(...fields.map((field) => field[part].length));
  return fields.flatMap(({ doc, name, type, attributes }) => [
    ...(doc ? [`/// ${doc}`] : []),
    [name.padEnd(getWidth('name')), type.padEnd(getWidth('type')), ...attributes].join(' ').trimEnd(),
  ]);
}

function createScalarField(table: Table, column: Column, dialect: SchemaDialect): Field {
  const scalar = SCALARS[column.type];
  const native = scalar === 'String' && dialect.getNativeType(column);
  const attributes = [
    table.key.join() === column.name && '@id',
    column.unique && '@unique',
    column.default !== undefined && `@default(${JSON.stringify(column.default)})`,
    column.autoincrement && '@default(autoincrement())',
    native && `@db.${native}`,
  ].filter((attribute) => typeof attribute === 'string');
  return { doc: column.doc, name: column.name, type: scalar + (column.nullable ? '?' : ''), attributes };
}

function createRelationFields(table: Table, tables: Table[]): Field[] {
  const parentFields = (table.foreignKeys ?? []).map(({ field, columns, table: parent }) => {
    const { key } = tables.find(({ name }) => name === parent)!;
    const optional = table.columns.some(({ name, nullable }) => nullable && columns.includes(name));
    const relation = `fields: [${columns.join(', ')}], references: [${key.join(', ')}], onDelete: NoAction, onUpdate: NoAction`;
    return { name: field, type: parent + (optional ? '?' : ''), attributes: [`@relation(${relation})`] };
  });
  const childFields = tables.flatMap(({ name, foreignKeys = [] }) =>
    foreignKeys
      .filter((key) => key.table === table.name)
      .map(({ backField }) => ({ name: backField, type: `${name}[]`, attributes: [] })),
  );
  return [...parentFields, ...childFields];
}

function formatBlockAttributes(
  { key, columns, indexes = [], foreignKeys = [] }: Table,
  dialect: SchemaDialect,
): string[] {
  const keyBytes = columns.reduce(
    (sum, column) => sum + (key.includes(column.name) ? 2 * getLength(column) : 0),
    0,
  );
  const clustered = keyBytes > (dialect.maxClusteredKeyBytes ?? Infinity) ? ', clustered: false' : '';
  const isIndexed = (names: readonly string[]): boolean =>
    [key, ...indexes].some((index) => names.every((name, position) => index[position] === name));
  const foreignKeyIndexes = dialect.indexesForeignKeys
    ? foreignKeys.map((foreignKey) => foreignKey.columns).filter((names) => !isIndexed(names))
    : [];
  return [
    ...(key.length > 1 ? [`@@id([${key.join(', ')}]${clustered})`] : []),
    ...[...indexes, ...foreignKeyIndexes].map((names) => `@@index([${names.join(', ')}])`),
  ];
}

export function renderSchema(provider: Provider, part: keyof typeof PARTS): string {
  const { heading, tables } = PARTS[part];
  const dialect = DIALECTS[provider];
  const models = tables.map((table) => {
    const blocks = [
      alignFields(table.columns.map((column) => createScalarField(table, column, dialect))),
      alignFields(createRelationFields(table, tables)),
      formatBlockAttributes(table, dialect),
    ].filter((lines) => lines.length > 0);
    const body = blocks.map((lines) => lines.map((line) => `  ${line}\n`).join('')).join('\n');
    return `${table.doc ? `/// ${table.doc}\n` : ''}model ${table.name} {\n${body}}\n`;
  });
  return [`// orderonce: ${heading}\n`, ...models].join('\n');
}

if (require.main === module) {
  for (const provider of PROVIDERS) {
    for (const part of ['once', 'shop'] as const) {
      writeFileSync(join(__dirname, '../prisma', provider, `${part}.prisma`), renderSchema(provider, part));
    }
  }
}
