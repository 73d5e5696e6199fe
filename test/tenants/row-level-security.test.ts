// Runs the code and the SQL of docs/guides/tenants.md verbatim.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadBlock } from '../docs/load-block';
import {
  getOutcomeCode,
  createOrderInput,
  sql,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { runSql } from '../support/create-database';
import { embedded, schema, serverTest, useDatabase } from '../support/database';

const db = useDatabase();
const role = `tenant_${randomUUID().slice(0, 8)}`;
let tenant, shop, url;

beforeAll(async () => {
  if (embedded) return;
  const policy = /```sql\n([^]*?)```/.exec(
    readFileSync(join(__dirname, '../../docs/guides/tenants.md'), 'utf8'),
  )![1]!;
  const schemaName = schema ?? 'public';
  await runSql(
    db.url,
    sql(policy),
    `CREATE ROLE ${role} LOGIN PASSWORD 'secret'; GRANT USAGE ON SCHEMA ${schemaName} TO ${role};
     GRANT ALL ON ALL TABLES IN SCHEMA ${schemaName} TO ${role}; GRANT ALL ON ALL SEQUENCES IN SCHEMA ${schemaName} TO ${role}`,
  );
  const recipe = loadBlock('docs/guides/tenants.md', 'lib/tenant-shop.ts');
  url = Object.assign(new URL(db.url), { username: role, password: 'secret' }).href;
  tenant = recipe.tenant;
  shop = recipe.tenantShop(db.connect({ url, size: 3 }));
});

const listOwnerPairs = async (sku) =>
  (
    await runSql(
      db.url,
      sql(
        `SELECT "customerId" || "tenantId" AS pair FROM "Order" JOIN "OrderLine" ON "orderId" = id WHERE sku = '${sku}'`,
      ),
    )
  ).map(({ pair }) => pair);

serverTest(
  'concurrent orders are each stored under their own tenant, and the last unit is sold once',
  async () => {
    const sku = await createStockedProduct(shop, 6);
    const outcomes = await mapRange(8, (index) => {
      const name = 'AB'[index % 2]!;
      return tenant.run(name, () =>
        shop.placeOrder({ ...createOrderInput(sku), customer: { id: name } }, { scope: name }),
      );
    });
    expect(outcomes.map(getOutcomeCode).filter((code) => code === 'ok')).toHaveLength(6);
    expect(new Set(await listOwnerPairs(sku))).toEqual(new Set(['AA', 'BB']));
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 6, onHand: 0, moved: 0 });
  },
);

serverTest("another tenant's order can be neither read nor changed", async () => {
  const sku = await createStockedProduct(shop, 1);
  const { id: orderId } = getValue<any>(await tenant.run('A', () => shop.placeOrder(createOrderInput(sku))));
  const accessOrder = async () => [
    (await shop.getOrder(orderId))?.id,
    getValue(
      await shop.once.run({ operation: 'count', input: null }, ({ tx }) =>
        tx.order.count({ where: { id: orderId } }),
      ),
    ),
    getOutcomeCode(await shop.cancelOrder({ orderId })),
  ];
  expect(await tenant.run('B', accessOrder)).toEqual([undefined, 0, 'order_not_found']);
  expect(await accessOrder()).toEqual([undefined, 0, 'order_not_found']);
  expect(await tenant.run('A', accessOrder)).toEqual([orderId, 1, 'ok']);
});

serverTest('an order with no tenant is an error, and takes no stock', async () => {
  const sku = await createStockedProduct(shop, 1);
  await expect(shop.placeOrder(createOrderInput(sku))).rejects.toThrow('row-level security');
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 0, onHand: 1, moved: 1 });
});

serverTest("Prisma's row-level security extension works with no onBegin", async () => {
  const base: any = db.connect({ url });
  const $allOperations = async ({ args, query }) =>
    (
      await base.$transaction([
        base.$executeRaw`SELECT set_config('app.tenant', ${tenant.getStore()}, true)`,
        query(args),
      ])
    )[1];
  const extendedShop = db.shop({ prisma: base.$extends({ query: { $allModels: { $allOperations } } }) });
  const sku = await createStockedProduct(shop, 1);
  const { id } = getValue<any>(await tenant.run('A', () => extendedShop.placeOrder(createOrderInput(sku))));
  const accessOrder = async () => [
    (await extendedShop.getOrder(id))?.id,
    getValue(
      await extendedShop.once.run({ operation: 'count', input: null }, ({ tx }) =>
        tx.order.count({ where: { id } }),
      ),
    ),
  ];
  expect([await tenant.run('A', accessOrder), await tenant.run('B', accessOrder)]).toEqual([
    [id, 1],
    [undefined, 0],
  ]);
});

serverTest("a role that cannot update orderonce's rows fails the request, and nothing commits", async () => {
  const memberRole = `${role}_member`;
  const schemaName = schema ?? 'public';
  const tableNames = ['IdempotencyRecord', 'OutboxMessage', 'OnceWorkflow', 'OnceWorkflowStep'];
  const createSecurityStatements = (action) =>
    tableNames.map((name) => sql(`ALTER TABLE IF EXISTS "${name}" ${action} ROW LEVEL SECURITY`));
  await runSql(
    db.url,
    `CREATE ROLE ${memberRole}; GRANT USAGE ON SCHEMA ${schemaName} TO ${memberRole}; GRANT ALL ON ALL TABLES IN SCHEMA ${schemaName} TO ${memberRole};
     GRANT ALL ON ALL SEQUENCES IN SCHEMA ${schemaName} TO ${memberRole}`,
    ...createSecurityStatements('ENABLE'),
  );
  try {
    const once = db.once();
    const work = async ({ tx }) => {
      await tx.$executeRawUnsafe(`SET LOCAL ROLE ${memberRole}`);
      await tx.booking.create({ data: { status: memberRole } });
    };
    await expect(once.run({ operation: 'book', input: null }, work)).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('0 rows of IdempotencyRecord'),
    });
    const workflow = once.workflow('book', async (_, step) => [
      await step.write('first', () => 1),
      await step.write('book', work),
    ]);
    await expect(workflow.run(null)).rejects.toThrow();
    expect(await db.prisma.booking.count({ where: { status: memberRole } })).toBe(0);
  } finally {
    await runSql(db.url, ...createSecurityStatements('DISABLE'));
  }
});

// Runs last, because it replaces the policy. The planner folds an IMMUTABLE function's value into the plan.
serverTest(
  "no cached plan exposes one tenant's rows to another, even if the policy calls an IMMUTABLE function",
  async () => {
    await runSql(
      db.url,
      `CREATE FUNCTION public.tenant() RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT current_setting('app.tenant', true) $$`,
      sql('ALTER POLICY tenant ON "Order" USING ("tenantId" = public.tenant())'),
    );
    const { id } = getValue<any>(
      await tenant.run('A', async () =>
        shop.placeOrder(createOrderInput(await createStockedProduct(shop, 1))),
      ),
    );
    const readOrderIdAs = (name) => tenant.run(name, async () => (await shop.getOrder(id))?.id);
    for (let round = 0; round < 12; round++) expect(await readOrderIdAs('A')).toBe(id);
    expect(await readOrderIdAs('B')).toBeUndefined();
  },
);
