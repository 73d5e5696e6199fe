import { join } from 'node:path';
import { readMigrations } from '../../src/testing/migrations';
import { runSql } from '../support/create-database';
import { provider, serverTest, useDatabase } from '../support/database';
import { createProject, createModel, createSchema } from './project';
import { ORDER_ID, seedOrder, describeTables, runPortableSql } from './tables';

const SHOP = 'prisma/orderonce-shop.prisma';

describe("an application's relations", () => {
  const db = useDatabase({ migrate: false });
  const project = createProject({ 'prisma/schema.prisma': createSchema(provider) });
  const addFields = (name: string, fields: string) =>
    project.write(SHOP, project.read(SHOP).replace(`model ${name} {`, `$&\n  ${fields}`));
  const expectNoDrift = async () =>
    expect(await project.runOrThrow('prisma migrate dev --name none')).toContain('Already in sync');

  serverTest('migrate dev adds columns to Order, and relations to and from it', async () => {
    project.write('.env', `DATABASE_URL=${db.url}`);
    await project.runOrThrow('orderonce init');
    await project.runOrThrow('prisma migrate deploy');
    await seedOrder(db.url);
    addFields(
      'Order',
      'userId String?\n  user User? @relation(fields: [userId], references: [id])\n  parcels Parcel[]',
    );
    const uuid = { postgresql: ' @db.Uuid', mysql: '', sqlserver: ' @db.NVarChar(36)' }[provider];
    project.write(
      'prisma/own.prisma',
      'model User {\n  id String @id @default(cuid())\n  orders Order[]\n}\n' +
        createModel(
          'Parcel',
          `orderId String${uuid}\n  order Order @relation(fields: [orderId], references: [id])`,
        ),
    );
    if (provider === 'sqlserver') {
      await project.runOrThrow('prisma migrate dev --name parcels --create-only');
      await project.runOrThrow('orderonce init');
    }
    await project.runOrThrow('prisma migrate dev --name parcels');
    await runPortableSql(db.url, `INSERT INTO "Parcel" VALUES (1, '${ORDER_ID}')`);
    const unknown = `INSERT INTO "Parcel" VALUES (2, '${ORDER_ID.replace('01', '02')}')`;
    await expect(runPortableSql(db.url, unknown)).rejects.toThrow(/foreign key/i);
    await expect(runPortableSql(db.url, `UPDATE "Order" SET "userId" = 'nobody'`)).rejects.toThrow(
      /foreign key/,
    );
  });

  serverTest('a relation to a SKU compares exactly, and init keeps the edited models', async () => {
    const nativeType = provider === 'sqlserver' ? ' @db.NVarChar(255)' : '';
    addFields('Product', 'reviews Review[]\n  giftIn Order[]');
    addFields(
      'Order',
      `giftSku String?${nativeType}\n  gift Product? @relation(fields: [giftSku], references: [sku])`,
    );
    const review = createModel(
      'Review',
      `sku String${nativeType}\n  product Product @relation(fields: [sku], references: [sku])`,
    );
    project.write('prisma/review.prisma', review);
    const edited = project.read(SHOP);
    await project.runOrThrow('prisma migrate dev --name reviews --create-only');
    await project.runOrThrow('orderonce init');
    await project.runOrThrow('prisma migrate dev --name none');
    await runPortableSql(db.url, `INSERT INTO "Review" VALUES (1, 'MUG')`);
    await expect(runPortableSql(db.url, `INSERT INTO "Review" VALUES (2, 'mug')`)).rejects.toThrow(
      /foreign key/,
    );
    await expect(runPortableSql(db.url, `UPDATE "Order" SET "giftSku" = 'mug'`)).rejects.toThrow(
      /foreign key/,
    );

    expect(await project.runOrThrow('orderonce init')).toContain('nothing new');
    expect(project.read(SHOP)).toBe(edited);
    await expectNoDrift();
  });
});

if (provider === 'mysql') {
  describe('the migration that lets a relation refer to an order', () => {
    const [once, shop, relations] = readMigrations(join(__dirname, '../../prisma/mysql/migrations'));
    const [plain, related] = [useDatabase({ migrate: false }), useDatabase({ migrate: false })];

    async function applyUpgrade(url: string, ...userScripts: string[]) {
      await runSql(url, once!.sql, shop!.sql, ...userScripts);
      await seedOrder(url, '', true);
      const readRows = () =>
        runPortableSql(
          url,
          'SELECT o.*, l.name, m.delta FROM "Order" o, "OrderLine" l, "StockMovement" m WHERE o.id = l.orderId AND o.id = m.orderId',
        );
      const [tablesBefore, before] = [await describeTables(url), await readRows()];
      await runSql(url, relations!.sql);
      expect(before).toHaveLength(1);
      expect(await readRows()).toMatchObject(before);
      const after = await describeTables(url);
      expect(after).toEqual(expect.arrayContaining(tablesBefore.filter((line) => line.endsWith('_fkey'))));
      const isColumn = (line: string) => / (YES|NO) /.test(line);
      const existedBefore = (line: string) =>
        tablesBefore.some((old) => old.startsWith(`${line.split(' ', 2).join(' ')} `));
      return after.filter((line) => isColumn(line) && existedBefore(line) && !tablesBefore.includes(line));
    }

    test('keeps the rows and foreign keys, and changes no column but the order ids', async () => {
      expect(await applyUpgrade(plain.url)).toEqual([
        'Order id char NO utf8mb4_unicode_ci',
        'OrderLine orderId char NO utf8mb4_unicode_ci',
        'StockMovement orderId char YES utf8mb4_unicode_ci',
      ]);
    });

    test('does not change the id columns if a manually created foreign key references them', async () => {
      const parcel =
        'CREATE TABLE Parcel (id CHAR(36) COLLATE utf8mb4_bin PRIMARY KEY, FOREIGN KEY (id) REFERENCES `Order` (id))';
      expect(await applyUpgrade(related.url, parcel)).toEqual([]);
    });
  });
}
