import {
  dropNextWriteCommitReply,
  getAddresses,
  getNewOrders,
  getPayments,
  placeOrders,
  proxy,
  serveShop,
  shop,
  site,
  getOrderedQuantities,
} from './shop';
import { waitForStatus, waitForHydration } from './site';
import {
  doubleClickAcrossRender,
  followLink,
  saveScreenshots,
  fillCart,
  PHONE,
  pressButton,
  getQuantityField,
  submitForm,
  submitAndDrop,
  loadPage,
} from './interactions';

serveShop();

/** Runs in the page. Skips user input, which may be one long word that has to wrap. */
function findBrokenWords(): string[] {
  const brokenWords: string[] = [];
  const textWalker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let text; (text = textWalker.nextNode());) {
    if (text.parentElement!.closest('.user-text')) continue;
    for (const { 0: word, index } of text.textContent!.matchAll(/[^\s-]+/g)) {
      const range = new Range();
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      if (new Set(Array.from(range.getClientRects(), ({ top }) => top)).size > 1) brokenWords.push(word);
    }
  }
  return brokenWords;
}

test.each([true, false])('escapes markup in the name field (JavaScript: %s)', async (javaScriptEnabled) => {
  const name = `"></script><img id=typed src=x> O'Neil & 李`;
  const page = await site.open('/', { javaScriptEnabled });
  await fillCart(page, 1, { name });
  await submitForm(page, 'done');
  expect(await page.getByLabel('Name').inputValue()).toBe(name);
  expect(await page.locator('#typed').count()).toBe(0);
  for (const path of ['/orders', '/office']) {
    await page.goto(path);
    expect(await page.getByRole('article').first().innerText()).toContain(name);
    expect(await page.locator('#typed').count()).toBe(0);
  }
  expect(await getNewOrders()).toMatchObject([{ customerName: name }]);
});

test('an order can be placed and cancelled with only the keyboard', async () => {
  const page = await site.open('/');
  async function tabTo(selector: string): Promise<void> {
    for (let presses = 0; presses < 30; presses++) {
      await page.keyboard.press('Tab');
      if (await page.locator(selector).and(page.locator(':focus')).count()) return;
    }
    throw new Error(`30 presses of Tab did not focus ${selector}.`);
  }
  const before = await shop.getStock('MUG');
  await tabTo('[name=MUG]');
  await page.keyboard.type('2');
  await tabTo('[name=name]');
  await page.keyboard.type('Ana');
  await tabTo('[name=address]');
  await page.keyboard.type('1 Main St\n');
  await page.locator('[data-status=done]:focus').waitFor();
  await tabTo('[role=status] a');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'My orders' }).waitFor();
  await tabTo('article button');
  await page.keyboard.press('Space');
  await page.locator('article [data-status=done]:focus').waitFor();
  expect(await getNewOrders()).toMatchObject([{ status: 'cancelled' }]);
  expect(await shop.getStock('MUG')).toEqual(before);
});

test('receives a delivery once despite a lost response, and ships an order', async () => {
  const page = await site.open('/');
  await fillCart(page, 3, { sku: 'DRIPPER' });
  await submitForm(page, 'done');
  await page.goto('/office');
  await waitForHydration(page);
  await page.getByLabel('Product').selectOption('DRIPPER');
  await page.getByLabel('Quantity').fill('10');
  await submitAndDrop(page, 'response', 'Receive');
  await page.reload();
  await waitForStatus(page, 'unknown');
  await submitForm(page, 'done', 'Receive');
  await page.getByRole('button', { name: 'Ship order' }).first().click();
  await page.locator('article [data-status=done]').waitFor();
  expect(await getNewOrders()).toMatchObject([{ status: 'fulfilled' }]);
  expect(await shop.getStock('DRIPPER')).toEqual({ onHand: 15, toShip: 0, onShelf: 15 });
  expect(await page.getByRole('cell', { name: '+10' }).count()).toBe(1);
});

test('POST /api/orders creates an order once, and only its customer can read it', async () => {
  const createHeaders = (token: string) => ({
    Authorization: `Bearer ${token}`,
    'Content-Type': 'application/json',
  });
  const post = () =>
    fetch(`${site.url}/api/orders`, {
      method: 'POST',
      headers: { ...createHeaders('ana'), 'Idempotency-Key': 'first' },
      body: JSON.stringify({ name: 'Ana', address: '1 Main St', lines: [{ sku: 'MUG', quantity: 2 }] }),
    });
  const responses = await Promise.all([post(), post(), post()]);
  expect(responses.map(({ status }) => status).sort()).toEqual([200, 200, 201]);
  const location = site.url + responses[0].headers.get('Location');
  expect(await (await fetch(location, { headers: createHeaders('ana') })).json()).toEqual(
    await responses[0].json(),
  );
  expect(await getOrderedQuantities()).toEqual([2]);

  const fetchProblem = async (url: string, headers = {}) => {
    const response = await fetch(url, { headers });
    return [response.status, response.headers.get('Content-Type'), (await response.json()).code];
  };
  const PROBLEM = 'application/problem+json';
  expect(await fetchProblem(location)).toEqual([401, PROBLEM, 'signed_out']);
  expect(await fetchProblem(location, createHeaders('ben'))).toEqual([404, PROBLEM, 'order_not_found']);
  expect(await fetchProblem(`${site.url}/api/orders/x`, createHeaders('ana'))).toEqual([
    404,
    PROBLEM,
    'order_not_found',
  ]);
  const fault = proxy.inject({ stayDown: true });
  expect(await fetchProblem(location, createHeaders('ana'))).toEqual([503, PROBLEM, 'outcome_unknown']);
  expect(fault.fired).toBe(true);
});

test('refuses a second shipment of an order, and reports that it was already shipped', async () => {
  await placeOrders(1);
  const [firstPage, secondPage] = [await site.open('/office'), await site.open('/office')];
  expect(await submitForm(firstPage, 'done', 'Ship order')).toBe('Shipped.');
  await submitForm(secondPage, 'refused', 'Ship order');
  await secondPage.getByText('This order had already been shipped.').waitFor();
  expect(await getNewOrders()).toMatchObject([{ status: 'fulfilled' }]);
});

test('under "To ship", a card stays listed with its result, and a double click ships one order', async () => {
  const [lostResponseOrder, cancelled, next, newest] = await placeOrders(4);
  const page = await site.open('/office?status=placed');
  const getCard = ({ number }) => page.getByRole('article', { name: number });
  const waitForResult = (order, status) => getCard(order).locator(`[data-status=${status}]`).innerText();
  const getButton = (order) => getCard(order).getByRole('button', { name: 'Ship order' });

  await doubleClickAcrossRender(getButton(newest), () => getCard(newest).getByText('Return items').waitFor());
  expect(await waitForResult(newest, 'done')).toBe('Shipped.');

  await shop.cancelOrder({ orderId: cancelled.id });
  await getButton(cancelled).click();
  await getCard(cancelled).getByText('This order had already been cancelled. Nothing was changed.').waitFor();

  const fault = dropNextWriteCommitReply();
  await getButton(lostResponseOrder).click();
  expect([await waitForResult(lostResponseOrder, 'done'), fault.fired]).toEqual(['Shipped.', true]);
  expect(await waitForResult(newest, 'done')).toBe('Shipped.');
  expect((await getNewOrders()).map(({ status }) => status)).toEqual([
    'fulfilled',
    'cancelled',
    'placed',
    'fulfilled',
  ]);
  await saveScreenshots(page, 'to-ship');

  await page.reload();
  expect([await getCard(newest).count(), await getCard(next).count()]).toEqual([0, 1]);
});

test('finds an order by its number under any filter, and refunds each partial return once', async () => {
  const page = await site.open('/');
  await fillCart(page, 3);
  await submitForm(page, 'done');
  const [{ number }] = await getNewOrders();
  await placeOrders(1);
  await loadPage(page, '/office');
  await page.getByLabel('Order number').fill(` #${number.toLowerCase()} `);
  await page.getByLabel('Show').selectOption('Cancelled');
  await Promise.all([page.waitForEvent('load'), pressButton(page, 'Find')]);
  await waitForHydration(page);
  expect(await page.getByRole('article').allInnerTexts()).toEqual([expect.stringContaining(number)]);

  await submitForm(page, 'done', 'Ship order');
  await page.getByText('Return items').click();
  await page.getByLabel('Stoneware mug (up to 3)').fill('1');
  await saveScreenshots(page, 'return-form');
  await submitAndDrop(page, 'response', 'Return and refund');
  await pressButton(page, 'Return and refund');
  await page.getByText('Returned. $18.00 was refunded.').waitFor();
  await page.getByText('Partly returned').waitFor();
  expect(await page.getByRole('article').innerText()).toMatch(/\(1 returned\).*Refunded\s+\$18.00/s);
  expect(await page.getByText('Shipped.').count()).toBe(0);
  await saveScreenshots(page, 'returned');

  await pressButton(page, 'Return more');
  await page.getByLabel('Stoneware mug (up to 2)').fill('2');
  const barrier = proxy.pause({ match: /INSERT INTO .*"Payment"/ });
  await page.getByLabel('Stoneware mug (up to 2)').press('Enter');
  await barrier.reached;
  const html = await (await fetch(page.url())).text().finally(() => barrier.release());
  expect(html.replaceAll(/<.*?>/g, '')).toContain('Refund owed $36.00');
  await page.getByText('Returned. $36.00 was refunded.').waitFor();
  expect(await getPayments()).toEqual(['charge 5400', 'refund 1800', 'refund 3600']);

  for (const unknown of ['nothing', '%00', 'x'.repeat(300)]) {
    await page.goto(`/office?number=${unknown}&cursor=bad`);
    await page.getByText('No orders were found.').waitFor();
  }
});

test('releases the stock after a declined card, accepts another card, and refunds a cancellation', async () => {
  const page = await site.open('/');
  const before = await shop.getStock('MUG');
  await fillCart(page, 2);
  await page.getByLabel('Test card').selectOption('declined');
  expect(await submitForm(page, 'refused')).toMatch(/declined, and nothing was charged/);
  expect([await shop.getStock('MUG'), await getPayments()]).toEqual([before, []]);
  await page.getByLabel('Test card').selectOption('approved');
  await submitForm(page, 'done');
  await loadPage(page, '/orders');
  expect(await page.getByRole('article').last().innerText()).toMatch(/Declined.*The card was declined/s);
  await saveScreenshots(page, 'orders-declined');
  expect(await submitForm(page, 'done', 'Cancel order')).toBe('Cancelled. $36.00 was refunded.');
  expect([await shop.getStock('MUG'), await getPayments()]).toEqual([before, ['charge 3600', 'refund 3600']]);
});

test('shows the correct total for a cart entered before hydration or restored by Back, and keeps the cart across pages', async () => {
  const page = await site.open('/orders');
  const scriptsReleased = Promise.withResolvers<void>();
  await page.route('**/*.js*', (route) => scriptsReleased.promise.then(() => route.fallback()));
  await page.goto('/', { waitUntil: 'commit' });
  await getQuantityField(page).fill('1');
  await getQuantityField(page, 'BEANS').fill('2');
  scriptsReleased.resolve();
  const waitForTotal = () => page.locator('#total').getByText('$43.00').waitFor();
  await waitForTotal();

  // The browser restores the select, and session storage restores the rest.
  await page.getByLabel('Test card').selectOption('declined');
  await page.waitForFunction(() => !JSON.stringify(sessionStorage).includes('unnamed'));
  await page.goto('/orders');
  await page.goBack();
  await waitForTotal();
  expect(await page.getByLabel('Test card').inputValue()).toBe('declined');
  expect(await getQuantityField(page).inputValue()).toBe('1');

  await followLink(page, 'My orders');
  await followLink(page, 'Shop');
  await waitForTotal();
  expect(await getQuantityField(page, 'BEANS').inputValue()).toBe('2');
});

test('shows the total before ordering, and locks the fields while the order is pending', async () => {
  const page = await site.open('/');
  await fillCart(page, 2);
  await getQuantityField(page, 'BEANS').fill('1');
  expect(await page.locator('#total').innerText()).toBe('$48.50');
  const barrier = proxy.pause({ match: /INSERT INTO .*"Delivery"/ });
  await pressButton(page);
  await barrier.reached;
  expect(await page.locator('button[aria-busy=true]').innerText()).toBe('Placing…');
  await page.getByLabel('Address').focus();
  await page.keyboard.type('Flat 2');
  barrier.release();
  expect(await waitForStatus(page, 'done')).toContain('$48.50');
  expect([await page.getByLabel('Address').inputValue(), await getAddresses()]).toEqual([
    '1 Main St',
    ['1 Main St'],
  ]);
  await pressButton(page, 'Start a new order');
  expect(await page.locator('#total').innerText()).toBe('$0.00');
});

test('shows user-facing validation messages', async () => {
  const page = await site.open('/');
  await fillCart(page, 10_000, { sku: 'BEANS', name: 'x'.repeat(201) });
  expect(await submitForm(page, 'invalid')).toBe('Shorten the name to 200 characters. Enter 9999 or less.');
  expect(await page.locator('[aria-invalid]').count()).toBe(2);
});

test('pagination reaches an open order behind fifty newer ones', async () => {
  const [oldest] = await placeOrders(51);
  const page = await site.open('/office');
  await page.getByLabel('Show').selectOption('To ship');
  await Promise.all([page.waitForEvent('load'), pressButton(page, 'Find')]);
  for (let pageIndex = 0; pageIndex < 2; pageIndex++) {
    const olderLink = page.getByRole('link', { name: 'Older orders' });
    const next = new URL((await olderLink.getAttribute('href'))!, site.url);
    await olderLink.click();
    await page.waitForURL(next.href);
  }
  await waitForHydration(page);
  const card = page.getByRole('article', { name: oldest.number });
  await card.getByRole('button', { name: 'Ship order' }).click();
  await card.getByRole('button').waitFor({ state: 'detached' });
  expect(await shop.getOrder(oldest.id)).toMatchObject({ status: 'fulfilled' });
});

test.each([
  ['phone', PHONE.viewport],
  ['desktop', { width: 1280, height: 800 }],
])('wraps inside no word or number and does not scroll horizontally on a %s', async (_name, viewport) => {
  await shop.receiveStock({ lines: [{ sku: 'BEANS', quantity: 100 }], reference: 'Note 7' });
  const page = await site.open('/', { viewport });
  await fillCart(page, 2);
  await submitForm(page, 'done');
  for (const path of ['', '/', '/orders', '/office']) {
    if (path) await loadPage(page, path);
    if (viewport === PHONE.viewport)
      await saveScreenshots(page, path.slice(1) || (path ? 'shop' : 'ordered'));
    expect(await page.evaluate(findBrokenWords)).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(viewport.width);
  }
});

test('has no fault switch on an external database', async () => {
  const page = await site.open('/');
  expect(await page.getByRole('button', { name: 'Place order' }).count()).toBe(1);
  expect(await page.getByRole('switch').count()).toBe(0);
});
