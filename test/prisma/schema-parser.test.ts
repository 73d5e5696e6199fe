import * as fc from 'fast-check';
import { findArgument, findAttribute, getItemValues, parseSchema } from '../../src/prisma/schema-parser';

const parseModel = (body: string) => parseSchema(`model Product {\n${body}\n}`)[0]!;

const SCHEMA = String.raw`
datasource store {
  provider = "postgresql" // not "mysql"
  url      = env("DATABASE_URL")
  schemas  = [
    "public", // model Ghost { }
    "sales",
  ]
}

/* model Commented { id Int @id } */
/// A product.
model Product {
  /// Its key.
  sku      String   @id @map(name: "s\"k\u00e9") @store.Char(36)
  note     String?  @default("} // @updatedAt @unique") @store.NVarChar(Max)
  tags     String[] @default([])
  größe    Unsupported("circle")?
  changed  DateTime @updatedAt
  owner    User     @relation("owns", fields: [note, tags], references: [a, b])

  @@map("products")
  @@schema("sales")
}
`;

test.each([
  ['LF', SCHEMA],
  ['CRLF and a BOM', `\ufeff${SCHEMA.replaceAll('\n', '\r\n')}`],
])('reads names, types and attributes, and ignores comments and strings (%s)', (_, text) => {
  const [datasource, product, ...others] = parseSchema(text);
  expect(others).toEqual([]);
  expect(datasource!.settings.get('provider')!.value).toBe('postgresql');
  expect(getItemValues(datasource!.settings.get('url'))).toEqual(['DATABASE_URL']);
  expect(getItemValues(datasource!.settings.get('schemas'))).toEqual(['public', 'sales']);
  expect(product).toMatchObject({ kind: 'model', name: 'Product', dbName: 'products', schema: 'sales' });
  expect([...product!.fields.values()]).toMatchObject([
    { name: 'sku', dbName: 's"ké', type: 'String', nativeType: 'Char', length: 36, isUnique: true },
    { name: 'note', isList: false, isUnique: false, isUpdatedAt: false, length: undefined },
    { name: 'tags', type: 'String', isList: true, nativeType: undefined },
    { name: 'größe', type: 'Unsupported' },
    { name: 'changed', dbName: 'changed', isUpdatedAt: true },
    { name: 'owner', type: 'User' },
  ]);
  const relation = findAttribute(product!.fields.get('owner')!, 'relation');
  expect(getItemValues(findArgument(relation, 'references'))).toEqual(['a', 'b']);
  expect(text.slice(product!.start, product!.end)).toMatch(/^\/\/\/ A product\.[^]*"sales"\)\s+\}$/);
  const { start, end } = product!.fields.get('sku')!;
  expect(text.slice(start, end)).toMatch(/^\/\/\/ Its key\.\s+sku .*Char\(36\)$/);
});

test.each([
  ['sku String @id', true],
  ['sku String @unique(map: "where: x")', true],
  ['sku String\n@@id([sku])', true],
  ['sku String\n@@unique(name: "key", fields: [sku(sort: Desc)])', true],
  ['sku String @unique(where: { deletedAt: null })\n@@unique([sku], map: "all")', true],
  ['sku String @unique(where: { deletedAt: null })', false],
  ['sku String @unique(where: raw("\\"deletedAt\\" IS NULL"))', false],
  ['sku String\n@@unique([sku], where: { deletedAt: { not: null } })', false],
  ['sku String\n@@unique(\n  [sku],\n  where: raw("active")\n)', false],
  ['sku String\nshop Int\n@@unique([sku, shop])', false],
  ['sku String // @unique\n@@index([sku])', false],
])('isUnique of %j is %s', (body, expected) => {
  expect(parseModel(body).fields.get('sku')!.isUnique).toBe(expected);
});

test.each([
  ['cuid()', true],
  ['uuid(7)', true],
  ['value: nanoid(12)', true],
  ['ulid()', true],
  ['uuid', false],
  ['"uuid()"', false],
  ['dbgenerated("uuid()")', false],
  ['now()', false],
])('hasClientDefault of @default(%s) is %s', (value, expected) => {
  expect(parseModel(`id String @default(${value})`).fields.get('id')!.hasClientDefault).toBe(expected);
});

test('a truncated or corrupted schema parses without an error, and its spans are within the source', () => {
  const offset = fc.nat(SCHEMA.length);
  fc.assert(
    fc.property(offset, offset, (from, to) => {
      const text = SCHEMA.slice(0, from) + SCHEMA.slice(to, to + 100);
      return parseSchema(text).every(({ start, end }) => start < end && end <= text.length);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
