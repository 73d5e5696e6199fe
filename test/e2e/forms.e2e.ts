import { setTimeout as delay } from 'node:timers/promises';
import type { Page } from 'playwright-core';
import { simulateDeploy, startTruncatingProxy } from './network';
import {
  getAddresses,
  dropNextWriteCommitReply,
  getNewOrders,
  placeOrders,
  proxy,
  server,
  serveShop,
  shop,
  site,
  getOrderedQuantities,
} from './shop';
import { waitForStatus } from './site';
import {
  doubleClickAcrossRender,
  fillCart,
  followLink,
  isSubmit,
  dropResponse,
  dropResponseAndGoBack,
  NO_SCRIPT,
  PHONE,
  postTwice,
  pressButton,
  getQuantityField,
  saveScreenshots,
  submitForm,
  submitAndDrop,
  loadPage,
} from './interactions';

serveShop();

describe('with JavaScript', () => {
  test('a double click places one order, and its confirmation stays visible', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    await doubleClickAcrossRender(page.getByRole('button', { name: 'Place order' }), () =>
      waitForStatus(page, 'done'),
    );
    expect(await page.getByRole('status').innerText()).toContain('is placed');
    expect(await getOrderedQuantities()).toEqual([2]);
    expect(await getAddresses()).toEqual(['1 Main St']);
  });

  test('onSubmit runs first and can cancel the submit, and a reset button restores the defaults', async () => {
    const page = await site.open('/prerendered');
    await page.getByLabel('Quantity').fill('13');
    const [dialog] = await Promise.all([
      page.waitForEvent('dialog').then((opened) => opened.dismiss().then(() => opened)),
      pressButton(page, 'Order'),
    ]);
    expect(dialog.message()).toBe('Order 13?');
    expect(await page.getByRole('status').getAttribute('data-status')).toBe('idle');
    await pressButton(page, 'Clear');
    await submitForm(page, 'done', 'Order');
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('two submits in one tick place one order', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    await page.locator('main form').evaluate((form: HTMLFormElement) => {
      form.requestSubmit();
      form.requestSubmit();
    });
    await waitForStatus(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test('a submit before hydration and one after it place one order', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    await postTwice(page);
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test('a finished form is disabled, and is reset by navigating back or reloading', async () => {
    const page = await site.open('/office');
    const before = (await shop.getStock('MUG'))!.onHand;
    for (const returnToPage of [
      () => followLink(page, 'Shop').then(() => followLink(page, 'Back office')),
      async () => {
        await followLink(page, 'Shop');
        await page.goBack();
        await page.getByRole('heading', { level: 1, name: 'Back office' }).waitFor();
      },
      () => loadPage(page, '/office'),
    ]) {
      await page.getByLabel('Product').selectOption('MUG');
      await page.getByLabel('Quantity').fill('10');
      expect(await submitForm(page, 'done', 'Receive')).toBe('Received 10 × Stoneware mug.');
      expect(await page.getByLabel('Quantity').isDisabled()).toBe(true);
      await returnToPage();
      expect(await page.getByLabel('Quantity').inputValue()).toBe('');
      expect(await page.locator('[data-status=done]').count()).toBe(0);
    }
    expect((await shop.getStock('MUG'))!.onHand).toBe(before + 30);
  });

  test('a finished form with keepOpen reports a replay, and reports that changed values were not applied', async () => {
    const page = await site.open('/cart?open=1');
    expect(await submitForm(page, 'done', 'Order')).toBe('Done.');
    await pressButton(page, 'Order');
    await page.getByText('already gone through, and was not done a second time').waitFor();
    await page.getByLabel('Quantity').fill('7');
    expect(await submitForm(page, 'already_done', 'Order')).toMatch(
      /as it was first sent. Your changes .* have not/,
    );
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('a cancelled order is not shown as placed, and the next submit is a new request', async () => {
    const page = await site.open('/');
    await fillCart(page, 3);
    await submitForm(page, 'done');
    await followLink(page, 'My orders');
    await submitForm(page, 'done', 'Cancel order');
    await followLink(page, 'Shop');
    await fillCart(page, 3);
    expect(await page.locator('main').innerText()).not.toContain('is placed');
    expect(await submitForm(page, 'done')).toContain('is placed');
    expect(await getNewOrders()).toMatchObject([{ status: 'cancelled' }, { status: 'placed' }]);
  });

  test('the replay of an order that has since been cancelled reports the cancellation', async () => {
    const page = await site.open('/');
    await fillCart(page, 3);
    await submitAndDrop(page, 'response');
    await followLink(page, 'My orders');
    await submitForm(page, 'done', 'Cancel order');
    await followLink(page, 'Shop');
    await waitForStatus(page, 'unknown');
    expect(await submitForm(page, 'done')).toMatch(/had already gone through. It has since been cancelled/);
    expect(await getNewOrders()).toMatchObject([{ status: 'cancelled' }]);
  });

  test('navigating back clears a refusal and preserves the values', async () => {
    const page = await site.open('/');
    await fillCart(page, 9000);
    await submitForm(page, 'refused');
    await followLink(page, 'My orders');
    await followLink(page, 'Shop');
    await page.locator('[name=MUG][value="9000"]').waitFor();
    expect(await page.getByRole('status').innerText()).toBe('');
  });

  test('the form of a shipped order does not prompt for a resend', async () => {
    await placeOrders(1);
    const page = await site.open('/office');
    await submitAndDrop(page, 'response', 'Ship order');
    await loadPage(page, '/office');
    await page.waitForFunction(() => !JSON.stringify(sessionStorage).includes('in_doubt'));
    const card = page.getByRole('article').first();
    await card.locator('[data-status=unknown]').waitFor({ state: 'detached' });
    expect(await card.innerText()).toContain('Shipped');
  });

  test('after a lost response, Back shows the current list of orders', async () => {
    const page = await site.open('/orders');
    await page.getByText('You have no orders yet').waitFor();
    await followLink(page, 'Shop');
    await fillCart(page, 2);
    await submitAndDrop(page, 'response');
    await page.goBack();
    await page.getByRole('article').getByText('2 × Stoneware mug').waitFor();
    expect(await page.getByText('You have no orders yet').count()).toBe(0);
  });

  test('a response that hangs becomes unknown, and the form can be sent again', async () => {
    const page = await site.open('/cart?timeout=3000');
    // Not `times: 1`, which any other request of the page would consume.
    let droppedResponse: Promise<void> | undefined;
    await page.route('**/*', (route) =>
      !droppedResponse && isSubmit(route.request())
        ? (droppedResponse = dropResponse(route))
        : route.fallback(),
    );
    await pressButton(page, 'Order');
    await waitForStatus(page, 'pending');
    await waitForStatus(page, 'unknown');
    await droppedResponse;
    expect(await submitForm(page, 'done', 'Order')).toMatch(/already gone through/);
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test.each([0.1, 0.95])(
    'a response that is truncated at %d of its length becomes unknown, with no error page',
    async (fraction) => {
      // The browser discards unread bytes when a connection fails, so it needs time to read them.
      const httpProxy = await startTruncatingProxy(site.url, fraction, () => delay(500));
      try {
        const page = await site.open(httpProxy.url);
        await fillCart(page, 2);
        await submitForm(page, 'unknown');
        expect(httpProxy.fired).toBe(true);
        expect(await submitForm(page, 'done')).toMatch(/had already gone through/);
        expect(await getOrderedQuantities()).toEqual([2]);
      } finally {
        httpProxy.stop();
      }
    },
  );

  test("the page's original fetch is restored after a submit", async () => {
    const page = await site.open('/prerendered');
    const originalFetch = await page.evaluateHandle(() => fetch);
    await submitForm(page, 'done', 'Order');
    expect(await page.evaluate((original) => original === fetch, originalFetch)).toBe(true);
  });

  // When these fail, Next.js has changed, and src/next/buffer-response.ts can be deleted.
  describe('if fetch cannot be wrapped', () => {
    const before = (page: Page) =>
      page.addInitScript(() => {
        const originalFetch = fetch;
        Object.defineProperty(globalThis, 'fetch', { get: () => originalFetch, set() {} });
      });

    test('a truncated response replaces a form that has recorded its success with the error page', async () => {
      let page: Page;
      const httpProxy = await startTruncatingProxy(site.url, 0.95, () =>
        page.waitForFunction(() => /"phase":"done"/.test(sessionStorage.getItem('orderonce:v1:checkout')!)),
      );
      try {
        page = await site.open(httpProxy.url, { before });
        await fillCart(page, 2);
        await pressButton(page);
        await page.getByRole('heading', { name: 'The shop cannot be reached' }).waitFor();
        expect([httpProxy.fired, await getOrderedQuantities()]).toEqual([true, [2]]);
      } finally {
        httpProxy.stop();
      }
    });

    test('a response that hangs blocks the retry', async () => {
      const page = await site.open('/cart?timeout=500', { before });
      let submitCount = 0;
      await page.route('**/*', (route) => (isSubmit(route.request()) ? submitCount++ : route.fallback()));
      for (let attempt = 0; attempt < 2; attempt++)
        await Promise.all([
          page.waitForEvent('console', (log) => /time/i.test(log.text())),
          pressButton(page, 'Order'),
        ]);
      expect(submitCount).toBe(1);
    });
  });

  test('a form that is sent after a deploy reloads, and keeps its id and values', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    await submitAndDrop(page, 'response');
    await simulateDeploy(page);
    await Promise.all([page.waitForEvent('load'), pressButton(page)]);
    expect(await waitForStatus(page, 'unknown')).toMatch(/has been reloaded/);
    expect(await submitForm(page, 'done')).toMatch(/had already gone through/);
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test('a form that is filled in after a deploy keeps its values', async () => {
    const page = await site.open('/');
    await simulateDeploy(page);
    await fillCart(page, 2);
    await Promise.all([page.waitForEvent('load'), pressButton(page)]);
    await waitForStatus(page, 'unknown');
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test("another account in the tab sees none of the first account's state, which is restored when it signs in again", async () => {
    const page = await site.open('/');
    const context = page.context();
    const anaCookies = await context.cookies();
    await fillCart(page, 2);
    await submitAndDrop(page, 'response');

    await context.addCookies([{ name: 'visitor', value: 'ben', url: site.url }]);
    const scopeQuery = page.waitForEvent('requestfinished', (request) => request.method() === 'POST');
    await loadPage(page, '/');
    await scopeQuery;
    await page.getByLabel('Address').fill('2 Side St');
    await getQuantityField(page).fill('1');
    expect(await page.getByLabel('Name').inputValue()).toBe('');
    expect(await page.getByRole('status').innerText()).toBe('');
    await page.getByLabel('Name').fill('Ben');
    expect(await submitForm(page, 'done')).toContain('is placed');

    await context.addCookies(anaCookies);
    await loadPage(page, '/');
    await waitForStatus(page, 'unknown');
    expect(await page.getByLabel('Name').inputValue()).toBe('Ana');
    await submitForm(page, 'done');
    expect(await getNewOrders()).toMatchObject([{ customerName: 'Ana' }, { customerName: 'Ben' }]);
  });

  test('a PostgreSQL restart during an order leaves one order', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    const barrier = proxy.pause({ match: /INSERT INTO .*"Delivery"/, when: 'after' });
    await pressButton(page);
    await barrier.reached;
    await server.crash();
    barrier.release();
    await waitForStatus(page, 'unknown').finally(() => server.restart());
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
    expect(await getAddresses()).toHaveLength(1);
  });

  test.each(['1.000', '1,000'])('the quantity %s is invalid, with a user-facing message', async (text) => {
    const page = await site.open('/prerendered');
    await page.getByLabel('Quantity').fill(text);
    expect(await submitForm(page, 'invalid', 'Order')).toBe(
      'Enter a whole number in digits, with no point or comma.',
    );
    expect(await getOrderedQuantities()).toEqual([]);
  });

  test('starting a new order with the same cart places a second order', async () => {
    const page = await site.open('/');
    await fillCart(page, 1);
    const first = await submitForm(page, 'done');
    await pressButton(page, 'Start a new order');
    expect(await getQuantityField(page).inputValue()).toBe('0');
    expect(await page.locator(':focus').getAttribute('name')).toBe('BEANS');
    await fillCart(page, 1);
    expect(await submitForm(page, 'done')).not.toBe(first);
    expect(await getOrderedQuantities()).toEqual([1, 1]);
  });

  test('a lost COMMIT response is invisible to the customer, and places one order', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    const fault = dropNextWriteCommitReply();
    expect(await submitForm(page, 'done')).toContain('is placed');
    expect(fault.fired).toBe(true);
    expect(await getOrderedQuantities()).toEqual([2]);
    expect(await getAddresses()).toHaveLength(1);
  });

  test('a database outage at COMMIT has the status unknown, which a retry resolves', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    const fault = dropNextWriteCommitReply(true);
    expect(await submitForm(page, 'unknown')).toMatch(/could not tell/);
    expect(fault.fired).toBe(true);
    expect(await getOrderedQuantities()).toEqual([2]);
    proxy.restore();
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test('a lost HTTP response places one order, even across a reload', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    await submitAndDrop(page, 'response');
    expect(await getOrderedQuantities()).toEqual([2]);
    await page.reload();
    await waitForStatus(page, 'unknown');
    expect(await page.getByLabel('Name').inputValue()).toBe('Ana');
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test('a reload while the order is committing places one order', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    const barrier = proxy.pause({ match: /INSERT INTO .*"Delivery"/ });
    await pressButton(page);
    await barrier.reached;
    await page.reload();
    barrier.release();
    await waitForStatus(page, 'unknown');
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test('an edit after an unknown outcome shows the existing order, and preserves the edited values', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    await submitAndDrop(page, 'response');
    await getQuantityField(page).fill('5');
    expect(await submitForm(page, 'already_done')).toMatch(
      /already gone through.* 2 × Stoneware mug.* not ordered/,
    );
    expect(await getOrderedQuantities()).toEqual([2]);
    await pressButton(page, 'Start a new order');
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2, 5]);
  });

  test('an edit after a request that never reached the server is ordered', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    await submitAndDrop(page, 'request');
    await getQuantityField(page).fill('5');
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([5]);
  });

  test('an edit after a lost refusal requires a confirmation, and is then ordered', async () => {
    const page = await site.open('/');
    await fillCart(page, 9000);
    await submitAndDrop(page, 'response');
    await getQuantityField(page).fill('1');
    await submitForm(page, 'confirm');
    expect(await getOrderedQuantities()).toEqual([]);
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('a sold-out refusal has a user-facing message, and the corrected form keeps its values and is placed', async () => {
    const page = await site.open('/');
    const latePage = await site.open('/');
    await fillCart(page, 2, { sku: 'KETTLE' });
    expect(await submitForm(page, 'refused')).toBe('Gooseneck kettle: only 1 left. Nothing was ordered.');
    expect(await getOrderedQuantities()).toEqual([]);
    await getQuantityField(page, 'KETTLE').fill('1');
    await submitForm(page, 'done');

    await fillCart(latePage, 1, { sku: 'KETTLE' });
    await submitForm(latePage, 'refused');
    await latePage.getByText('Gooseneck kettle: sold out.').waitFor();
    expect(await getOrderedQuantities()).toEqual([1]);
    expect(await getAddresses()).toEqual(['1 Main St']);
  });

  test('a refusal that is replayed after a restock has its reason, and can be retried', async () => {
    await shop.saveProduct({ sku: 'SCALE', name: 'Scale', priceMinor: 3000, currency: 'USD' });
    const page = await site.open('/');
    await fillCart(page, 1, { sku: 'SCALE' });
    await submitAndDrop(page, 'response');
    await shop.receiveStock({ lines: [{ sku: 'SCALE', quantity: 5 }] });
    expect(await submitForm(page, 'refused')).toBe(
      'Scale: sold out when you first sent this. Nothing was ordered. You can try again.',
    );
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('an invalid field shows its error, and the other values are preserved', async () => {
    const page = await site.open('/');
    await fillCart(page, 2, { name: '  ' });
    await submitForm(page, 'invalid');
    expect(await page.locator('[aria-invalid] + small').allInnerTexts()).toEqual(['Enter your name.']);
    await page.getByLabel('Name').fill(' Ana ');
    await submitForm(page, 'done');
    expect(await getNewOrders()).toMatchObject([{ customerName: 'Ana' }]);
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test('with sessionStorage unavailable, the request id still survives a lost response', async () => {
    const before = (page: Page) =>
      page.addInitScript(() => {
        Storage.prototype.setItem = () => {
          throw new DOMException('Full', 'QuotaExceededError');
        };
      });
    const page = await site.open('/prerendered', { before });
    await submitAndDrop(page, 'response', 'Order');
    await submitForm(page, 'done', 'Order');
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('passwords and card numbers are not saved', async () => {
    const page = await site.open('/prerendered');
    await page.getByLabel('PIN').fill('secret-pin');
    await page.getByLabel('Card').fill('secret-card');
    await submitForm(page, 'done', 'Order');
    const stored = await page.evaluate(() => JSON.stringify(sessionStorage));
    expect(stored).toContain('quantity');
    expect(stored).not.toContain('secret');
    expect(await getOrderedQuantities()).toEqual([1]);
  });
});

describe('without JavaScript', () => {
  test('two concurrent submits place one order, and a reset starts another', async () => {
    const page = await site.open('/', NO_SCRIPT);
    await fillCart(page, 2);
    for (const html of await postTwice(page)) expect(html).toMatch(/is placed|already gone through/);
    expect(await submitForm(page, 'done')).toMatch(/already gone through/);
    expect(await getOrderedQuantities()).toEqual([2]);

    await page.reload();
    expect(await waitForStatus(page, 'done')).toMatch(/already gone through/);
    await Promise.all([page.waitForEvent('load'), pressButton(page, 'Start a new order')]);
    expect(await getQuantityField(page).inputValue()).toBe('0');
    await fillCart(page, 2);
    expect(await submitForm(page, 'done')).toContain('is placed');
    expect(await getOrderedQuantities()).toEqual([2, 2]);
  });

  test('after an order, the same cart replays that order, and a different cart is ordered', async () => {
    const page = await site.open('/', NO_SCRIPT);
    await fillCart(page, 2);
    await submitForm(page, 'done');
    await page.goBack();
    await fillCart(page, 2);
    const [{ number }] = await getNewOrders();
    expect(await submitForm(page, 'done')).toContain(`${number} had already gone through`);
    expect(await getOrderedQuantities()).toEqual([2]);

    await page.goto('/');
    await fillCart(page, 3);
    await dropResponseAndGoBack(page);
    await fillCart(page, 3);
    expect(await submitForm(page, 'done')).toMatch(/had already gone through.* 3 × Stoneware mug/);
    await page.goto('/');
    await fillCart(page, 4);
    expect(await submitForm(page, 'done')).toContain('is placed');
    expect(await getOrderedQuantities()).toEqual([2, 3, 4]);
  });

  test('a repeat of a form that redirects asks for confirmation', async () => {
    const page = await site.open('/prerendered', NO_SCRIPT);
    await pressButton(page, 'Order and leave');
    await page.getByRole('heading', { name: 'My orders' }).waitFor();
    await page.goto('/prerendered');
    expect(await submitForm(page, 'confirm', 'Order and leave')).toMatch(/sent this form before/);
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('during a database outage the form shows unknown, and a resend replays the order', async () => {
    const page = await site.open('/', NO_SCRIPT);
    page.setDefaultTimeout(60_000);
    await fillCart(page, 2);
    const fault = dropNextWriteCommitReply(true);
    expect(await submitForm(page, 'unknown')).toMatch(/could not tell/);
    expect(fault.fired).toBe(true);
    await saveScreenshots(page, 'database-down');
    proxy.restore();
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test.each([
    [2, 'done'],
    [5, 'already_done'],
  ])('Back and a submit of quantity %d after a lost response place one order', async (count, status) => {
    const page = await site.open('/', NO_SCRIPT);
    await fillCart(page, 2);
    await dropResponseAndGoBack(page);
    await fillCart(page, count);
    expect(await submitForm(page, status)).toMatch(/had already gone through.* 2 × Stoneware mug/);
    expect(await getOrderedQuantities()).toEqual([2]);
    await Promise.all([page.waitForEvent('load'), pressButton(page, 'Start a new order')]);
    expect(await getQuantityField(page).inputValue()).toBe(status === 'done' ? '0' : '5');
  });

  test("the total and the result are inside a phone's viewport", async () => {
    const page = await site.open('/', { ...NO_SCRIPT, ...PHONE });
    await fillCart(page, 2);
    await submitForm(page, 'invalid', 'Show the total');
    expect(await page.locator('#total').innerText()).toBe('$36.00');
    expect(await getOrderedQuantities()).toEqual([]);
    await submitForm(page, 'done');
    const box = (await page.locator('[role=status]:focus').boundingBox())!;
    expect([box.y >= 0, box.y + box.height <= PHONE.viewport.height]).toEqual([true, true]);
  });

  test('a refused form keeps its values, and is placed once corrected', async () => {
    const page = await site.open('/', NO_SCRIPT);
    await fillCart(page, 9000);
    await submitForm(page, 'refused');
    await getQuantityField(page).fill('1');
    await submitForm(page, 'done');
    expect(await getNewOrders()).toMatchObject([{ customerName: 'Ana' }]);
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('a form submitted before hydration runs nothing, and keeps its values after hydration', async () => {
    const page = await site.open('/');
    await fillCart(page, 2);
    // Unlike requestSubmit(), this bypasses React, as a click before hydration does.
    const submit = () => page.locator('main form').evaluate((form: HTMLFormElement) => form.submit());
    await Promise.all([page.waitForEvent('load'), submit()]);
    await waitForStatus(page, 'confirm');
    await page.waitForFunction(() => sessionStorage.getItem('orderonce:v1:checkout'));
    expect(await getOrderedQuantities()).toEqual([]);
    await postTwice(page);
    await submitForm(page, 'done');
    expect(await getOrderedQuantities()).toEqual([2]);
  });
});

describe('a cached page', () => {
  const path = '/prerendered';

  test('contains no request id: without JavaScript or a cookie it runs nothing until it is confirmed', async () => {
    const page = await site.open(path, NO_SCRIPT);
    expect(await page.locator('[name=requestId]').inputValue()).toBe('');
    await page.getByLabel('Quantity').fill('4');
    await page.context().clearCookies({ name: 'orderonce' });
    await submitForm(page, 'confirm', 'Order');
    expect(await getOrderedQuantities()).toEqual([]);
    await postTwice(page, { next: 'stay' });
    await submitForm(page, 'done', 'Order');
    expect(await getOrderedQuantities()).toEqual([4]);
  });

  test('needs no confirmation with JavaScript, and a reset starts a new order', async () => {
    const page = await site.open(path);
    await submitForm(page, 'done', 'Order');
    await pressButton(page, 'Reset');
    await submitForm(page, 'done', 'Order');
    expect(await getOrderedQuantities()).toEqual([1, 1]);
  });
});

describe('a cart', () => {
  test('keeps its id through a redirect, and gets a new one when it changes', async () => {
    const page = await site.open('/cart?cart=1');
    for (const [cart, orders] of [
      [1, [1]],
      [1, [1]],
      [2, [1, 1]],
    ]) {
      await loadPage(page, `/cart?cart=${cart}`);
      await pressButton(page, 'Order and leave');
      await page.getByRole('heading', { name: 'My orders' }).waitFor();
      expect(await getOrderedQuantities()).toEqual(orders);
    }
  });

  test('that is new after an unknown outcome and a redirect is ordered', async () => {
    const page = await site.open('/cart?cart=1');
    await submitAndDrop(page, 'response', 'Order and leave');
    await pressButton(page, 'Order and leave');
    await page.getByRole('heading', { name: 'My orders' }).waitFor();
    await loadPage(page, '/cart?cart=2');
    await page.getByLabel('Quantity').fill('2');
    await submitForm(page, 'done', 'Order');
    expect(await getOrderedQuantities()).toEqual([1, 2]);
  });

  test('stays in doubt across a redirect to the sign-in page', async () => {
    const page = await site.open('/cart?cart=1');
    await submitAndDrop(page, 'response', 'Order');
    await page.context().addCookies([{ name: 'expired', value: '1', url: site.url }]);
    await pressButton(page, 'Order');
    await page.waitForURL(/sign-in/);
    await page.context().clearCookies({ name: 'expired' });
    await loadPage(page, '/cart?cart=2');
    await waitForStatus(page, 'unknown');
    await page.getByLabel('Quantity').fill('2');
    await submitForm(page, 'already_done', 'Order');
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('stays disabled while a redirect to another origin is pending', async () => {
    const page = await site.open('/cart');
    const providerUrl = site.url.replace('127.0.0.1', 'localhost');
    await page.context().addCookies([{ name: 'provider', value: providerUrl, url: site.url }]);
    // A 204 leaves the old page displayed, as a slow response does.
    await page.route(`${providerUrl}/`, (route) => route.fulfill({ status: 204 }));
    await Promise.all([page.waitForResponse(`${providerUrl}/`), pressButton(page, 'Order and pay')]);
    await waitForStatus(page, 'redirected');
    expect(await page.getByRole('button', { name: 'Order and pay' }).isDisabled()).toBe(true);
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('that changes after an unknown outcome keeps its id', async () => {
    const page = await site.open('/cart?cart=1');
    await submitAndDrop(page, 'response', 'Order');
    await loadPage(page, '/cart?cart=2');
    await waitForStatus(page, 'unknown');
    await page.getByLabel('Quantity').fill('none');
    await submitForm(page, 'invalid', 'Order');
    await loadPage(page, '/cart?cart=3');
    await waitForStatus(page, 'unknown');
    await page.getByLabel('Quantity').fill('2');
    await submitForm(page, 'already_done', 'Order');
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('in two tabs places one order, even after both were refused', async () => {
    const firstTab = await site.open('/cart?cart=7&id=cart-7');
    const secondTab = await firstTab.context().newPage();
    await loadPage(secondTab, firstTab.url());
    for (const [count, status] of [
      ['9000', 'refused'],
      ['2', 'done'],
    ]) {
      for (const tab of [firstTab, secondTab]) {
        await tab.getByLabel('Quantity').fill(count);
        await submitForm(tab, status, 'Order');
      }
    }
    expect(await getOrderedQuantities()).toEqual([2]);
  });

  test("does not reuse its page's request id after a reset", async () => {
    const page = await site.open('/cart?id=page-id');
    await submitForm(page, 'done', 'Order');
    await pressButton(page, 'Reset');
    await submitForm(page, 'done', 'Order');
    expect(await getOrderedQuantities()).toEqual([1, 1]);
  });
});

describe('useOnceAction', () => {
  test('a second click after a success is a replay, until a reset or a page load', async () => {
    const page = await site.open('/button');
    expect(await submitForm(page, 'done', 'Order')).toBe('Done.');
    await pressButton(page, 'Order');
    await page.getByText('was not done a second time').waitFor();
    expect(await getOrderedQuantities()).toEqual([1]);
    await pressButton(page, 'Reset');
    await submitForm(page, 'done', 'Order');
    await loadPage(page, '/button');
    await submitForm(page, 'done', 'Order');
    expect(await getOrderedQuantities()).toEqual([1, 1, 1]);
  });

  test('keeps its id through a lost response and a reload, and follows a redirect', async () => {
    const page = await site.open('/button');
    await submitAndDrop(page, 'response', 'Order and leave');
    await loadPage(page, '/button');
    await waitForStatus(page, 'unknown');
    await pressButton(page, 'Order and leave');
    await page.getByRole('heading', { name: 'My orders' }).waitFor();
    expect(await getOrderedQuantities()).toEqual([1]);
  });

  test('the second click of a double click does not activate a control that moved under it', async () => {
    const page = await site.open('/button');
    const [first, second] = await page.getByRole('button', { name: 'Buy' }).all();
    expect(await doubleClickAcrossRender(first, () => second.waitFor({ state: 'detached' }))).toBe('Buy');
    const toggle = page.getByRole('button', { name: 'Order or reset' });
    expect(await doubleClickAcrossRender(toggle, () => waitForStatus(page, 'done'))).toBe('New order');
    expect(await page.getByRole('status').getAttribute('data-status')).toBe('done');
    // Next.js runs actions in order, so a second "Buy" would have finished by now.
    expect(await getOrderedQuantities()).toEqual([2, 1]);
  });
});

describe('react-hook-form', () => {
  test.each(['useOnceAction', 'OnceForm'])(
    'with %s, it validates first, and retries place one order',
    async (name) => {
      const page = await site.open('/hook-form');
      const form = page.getByRole('form', { name });
      await form.getByLabel('Quantity').fill('1');
      await form.getByRole('button').click();
      await form.getByText('Order at least two.').waitFor();
      expect(await form.getByRole('status').getAttribute('data-status')).toBe('idle');

      await form.getByLabel('Quantity').fill('2');
      await page.route('**/*', (route) =>
        isSubmit(route.request()) ? dropResponse(route).then(() => route.abort()) : route.fallback(),
      );
      await form.getByRole('button').click();
      await form.locator('[data-status=unknown]').waitFor({ state: 'attached' });
      expect(await getOrderedQuantities()).toEqual([2]);
      await page.unroute('**/*');
      await form.getByRole('button').dblclick();
      await form.locator('[data-status=done]').waitFor({ state: 'attached' });
      expect(await getOrderedQuantities()).toEqual([2]);
    },
  );

  test("shows the server's validation error at its field", async () => {
    const form = (await site.open('/hook-form')).getByRole('form', { name: 'useOnceAction' });
    await form.getByLabel('Quantity').fill('9001');
    await form.getByRole('button').click();
    expect(await form.getByText('9000').innerText()).toBe('Enter 9000 or less.');
  });
});

test('createOnceFetch keeps its id through a lost response, a reload and a second click', async () => {
  const page = await site.open('/fetch');
  await page.route('**/api/orders', (route) => dropResponse(route).then(() => route.abort()), { times: 1 });
  await pressButton(page, 'Order');
  await waitForStatus(page, 'unknown');
  await loadPage(page, '/fetch');
  async function placeOrder(): Promise<string> {
    await Promise.all([page.waitForResponse('**/api/orders'), pressButton(page, 'Order')]);
    return waitForStatus(page, 'done');
  }
  for (let clickCount = 0; clickCount < 2; clickCount++)
    expect(await placeOrder()).toMatch(/already gone through/);
  expect(await getOrderedQuantities()).toEqual([1]);

  await loadPage(page, '/fetch');
  expect(await placeOrder()).toBe('Done.');
  expect(await getOrderedQuantities()).toEqual([1, 1]);
});
