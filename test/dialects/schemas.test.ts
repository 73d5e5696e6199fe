import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { renderSchema } from '../../scripts/schemas';
import { PROVIDERS, type Provider } from '../../src/store/driver';
import { getConstraintNames } from '../../src/store/table';
import { ONCE_TABLES } from '../../src/once/runtime';
import { defineShopTables } from '../../src/shop/tables';
import { readMigrations } from '../../src/testing/migrations';
import { createDatabase, runSql } from '../support/create-database';
import { provider as currentProvider, serverUrl } from '../support/environment';

const TABLES = [...ONCE_TABLES, ...Object.values(defineShopTables())];
const root = join(__dirname, '../..');
const getSchemaDirectory = (provider: Provider) => join(root, 'prisma', provider);
const readMigrationScripts = (provider: Provider) =>
  readMigrations(join(getSchemaDirectory(provider), 'migrations')).map(({ sql }) => sql);

/** Each model's lines, without what a provider may choose: native types, clustering and referential actions. */
function readModels(provider: Provider): Record<string, string[]> {
  const text = ['once', 'shop']
    .map((name) => readFileSync(join(getSchemaDirectory(provider), `${name}.prisma`)))
    .join('');
  const common = text.replace(/\/\/.*| @db\.\w+(\(.*?\))?|, (clustered|onDelete|onUpdate): \w+/g, '');
  const models = [...common.matchAll(/^model (\w+) \{([^}]*)\}/gm)].map(([, name, body]) => {
    const lines = body!.split('\n').map((line) => line.trim().replace(/ +/g, ' '));
    return [name, lines.filter(Boolean)];
  });
  return Object.fromEntries(models);
}

function runMigrateDiff(url: string, ...args: string[]): string {
  const cli = join(root, 'node_modules/prisma/build/index.js');
  const env = { ...process.env, DATABASE_URL: url, CHECKPOINT_DISABLE: '1' };
  const run = spawnSync(process.execPath, [cli, 'migrate', 'diff', '--script', ...args], { cwd: root, env });
  if (run.status !== 0) throw new Error(String(run.stderr));
  return String(run.stdout);
}

test.each(['mysql', 'sqlserver'] as const)(
  '%s has the models, fields and indexes of postgresql',
  (provider) => {
    const models = readModels(provider);
    // InnoDB requires an index for each foreign key.
    if (provider === 'mysql') {
      const isExtra = (line: string) => ['@@index([sku])', '@@index([sku, location])'].includes(line);
      for (const name of ['OrderLine', 'StockMovement'])
        models[name] = models[name]!.filter((line) => !isExtra(line));
    }
    expect(models).toEqual(readModels('postgresql'));
  },
);

test.each(PROVIDERS)('the committed models of %s are those of the table definitions', (provider) => {
  for (const part of ['once', 'shop'] as const) {
    expect(readFileSync(join(getSchemaDirectory(provider), `${part}.prisma`), 'utf8')).toBe(
      renderSchema(provider, part),
    );
  }
});

test('every column has a doc comment', () => {
  const undocumentedColumns = TABLES.flatMap(({ name, columns }) =>
    columns.filter(({ doc }) => !doc).map((column) => `${name}.${column.name}`),
  );
  expect(undocumentedColumns).toEqual([]);
});

test.each(PROVIDERS)('the migrations of %s add exactly the constraints that audit looks for', (provider) => {
  const script = readMigrationScripts(provider).join('');
  const dropped: string[] = script.match(/(?<=DROP CONSTRAINT (IF EXISTS )?.)\w+_check/g)!;
  const added = script.match(/(?<=CONSTRAINT .)\w+_(check|fkey)/g)!.filter((name) => !dropped.includes(name));
  expect([...new Set(added)].toSorted()).toEqual(TABLES.flatMap(getConstraintNames).toSorted());
});

test(`a ${currentProvider} database that the migrations built has no drift from the schema`, async () => {
  const { url, drop } = await createDatabase(serverUrl, { migrate: false });
  try {
    await runSql(url, ...readMigrationScripts(currentProvider));
    const drift = runMigrateDiff(
      url,
      '--from-config-datasource',
      '--to-schema',
      getSchemaDirectory(currentProvider),
    );
    expect(drift.trim()).toBe('-- This is an empty migration.');
  } finally {
    await drop();
  }
});

/** Returns each column, key, foreign key and index that a SQL Server script creates, by name. CHECKs are excluded. */
function parseSchemaObjects(script: string): Record<string, string> {
  const objects: Record<string, string> = {};
  const statements = script
    .replace(/--.*|BEGIN TRY|IF NOT EXISTS.*/g, '')
    .split(';')
    .map((text) =>
      text
        .trim()
        .replace(/^EXEC\('([^]*)'\)$/, '$1')
        .replace(/\s+/g, ' '),
    )
    .filter((statement) => /^(CREATE|ALTER|DROP)/.test(statement) && !statement.includes('_check]'));
  for (const statement of statements) {
    const table = /\[dbo\]\.\[(\w+)\]/.exec(statement)![1];
    const index = /^CREATE (\w+) INDEX \[(\w+)\] ON \S+?(\(.*)/.exec(statement);
    const [, dropped] = / DROP CONSTRAINT \[(\w+)\]$/.exec(statement) ?? [];
    if (index) objects[`${table}.${index[2]}`] = `INDEX ${index[1]} ${index[3]}`;
    else if (dropped) delete objects[`${table}.${dropped}`];
    else {
      const [, created, altered] = /^\w+ TABLE \S+ (?:\( (.*) \)|(?:ADD|ALTER COLUMN) (.*))$/.exec(
        statement,
      )!;
      for (const part of (created ?? altered)!.split(/, (?![^(]*\))/)) {
        const [, name, definition] = /^(?:CONSTRAINT )?\[(\w+)\] (.*)/.exec(part)!;
        objects[`${table}.${name}`] = definition!;
      }
    }
  }
  return objects;
}

describe("SQL Server's migrations", () => {
  const script = readMigrationScripts('sqlserver').join('\n');
  const objects = parseSchemaObjects(script);
  const keys = Object.entries(objects).flatMap(([name, definition]) => {
    const [, kind, columns] = /(\w*CLUSTERED) \((.*)\)/.exec(definition) ?? [];
    const types = columns?.match(/\w+/g)!.map((column) => objects[`${name.split('.')[0]}.${column}`]!);
    return types ? [{ name, kind, types }] : [];
  });

  test("create the same objects as Prisma's own script, plus collations and checks", () => {
    // A diff between two schemas opens no connection, but requires a URL.
    const expectedScript = runMigrateDiff(
      'sqlserver://127.0.0.1',
      '--from-empty',
      '--to-schema',
      getSchemaDirectory('sqlserver'),
    );
    expect(keys).toHaveLength(expectedScript.match(/CLUSTERED/g)!.length);
    expect(parseSchemaObjects(script.replace(/ COLLATE \w+/g, ''))).toEqual(
      parseSchemaObjects(expectedScript),
    );
  });

  test('keep each key within 900 bytes if clustered, and 1,700 if not', () => {
    const getByteLength = (type: string) => 2 * Number(/^NVARCHAR\((\w+)\)/.exec(type)?.[1] ?? 4);
    const oversizedKeys = keys.filter(({ kind, types }) => {
      const bytes = types.reduce((sum, type) => sum + getByteLength(type), 0);
      return !(bytes > 0 && bytes <= (kind === 'CLUSTERED' ? 900 : 1700));
    });
    expect(oversizedKeys).toEqual([]);
  });

  test('use a binary collation for every string in a key', () => {
    const nonBinaryKeys = keys.filter(({ types }) => types.some((type) => /^NVARCHAR(?!.*_BIN2)/.test(type)));
    expect(nonBinaryKeys).toEqual([]);
  });
});
