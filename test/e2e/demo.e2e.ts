import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runSql } from '../support/create-database';
import { buildDirectory } from './build';
import { startSite, type Site } from './site';
import { saveScreenshots, fillCart, getQuantityField, submitForm, loadPage } from './interactions';

let site: Site;
beforeAll(async () => {
  site = await startSite(['demo-server.mjs']);
}, 180_000);
afterEach(async () => expect(await site.closePages()).toEqual([]));
afterAll(() => site?.stop());

/** Queries through the URL that Prisma Studio uses. */
const getOrdersOf = (name: string) =>
  runSql(
    readFileSync(join(buildDirectory, '.database-url'), 'utf8'),
    `SELECT status, (SELECT COUNT(*)::int FROM "Payment" WHERE "orderId" = id::text) AS charges FROM "Order" WHERE "customerName" = '${name}'`,
  );

test("the fault switch drops only its own visitor's COMMIT response, reports only to them, and leaves one order", async () => {
  const page = await site.open('/', { viewport: { width: 1280, height: 900 } });
  await page.getByRole('switch', { name: 'COMMIT' }).press('Space');
  await page.getByRole('switch', { checked: true }).waitFor();

  const otherPage = await site.open('/');
  expect(await otherPage.getByRole('switch', { checked: true }).count()).toBe(0);
  await fillCart(otherPage, 1, { sku: 'DRIPPER', name: 'Ben' });
  await submitForm(otherPage, 'done');
  await otherPage.locator('aside li.done').first().waitFor();
  expect(await otherPage.locator('aside li.retry').count()).toBe(0);
  await loadPage(page, '/');
  expect(await page.locator('aside li').count()).toBe(0);

  await fillCart(page, 2, { name: 'Ana Lima' });
  await getQuantityField(page, 'BEANS').fill('1');
  await submitForm(page, 'done');
  await page.getByRole('switch', { checked: true }).waitFor({ state: 'detached' });
  expect(await page.locator('aside ol').innerText()).toMatch(/No response.*Sent again.*already stored/s);
  // SCREENSHOT=docs/images/example-shop.png npm run test:e2e -- demo
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  expect(await getOrdersOf('Ana Lima')).toEqual([{ status: 'placed', charges: 1 }]);
});

test('the panel reports a declined card', async () => {
  const page = await site.open('/');
  await fillCart(page, 1, { name: 'Declined' });
  await page.getByLabel('Test card').selectOption('declined');
  await submitForm(page, 'refused');
  expect(await page.locator('aside li', { hasText: 'Charge the card' }).innerText()).toMatch(/Declined\.$/);
  await saveScreenshots(page, 'declined');
});

test.each([
  ['sending the form again', true],
  ['the worker alone', false],
])(
  'a checkout that crashes after the charge is finished by %s, with one charge',
  async (name, shouldResend) => {
    const page = await site.open('/');
    await page.getByRole('switch', { name: 'Crash' }).click();
    await page.getByRole('switch', { checked: true }).waitFor();
    await fillCart(page, 1, { name });
    await submitForm(page, 'unknown');
    await page.getByText('Stopped before its result was stored').waitFor();
    expect(await getOrdersOf(name)).toMatchObject([{ charges: 1 }]);

    if (shouldResend) await submitForm(page, 'done');
    else while ((await getOrdersOf(name))[0].status === 'pending') await page.waitForTimeout(500);
    expect(await getOrdersOf(name)).toEqual([{ status: 'placed', charges: 1 }]);
  },
);
