// User interactions, and the network faults that affect them.
import type { Locator, Page, Request, Route } from 'playwright-core';
import { waitForStatus, waitForHydration } from './site';

export const NO_SCRIPT = { javaScriptEnabled: false };
export const PHONE = { viewport: { width: 320, height: 640 } };

export const pressButton = (page: Page, name = 'Place order') =>
  page.getByRole('button', { name, exact: true }).first().click();
export const getQuantityField = (page: Page, sku = 'MUG') => page.locator(`input[name=${sku}]`);

/** Excludes the scope query, which has no request id. */
export const isSubmit = (request: Request) =>
  request.method() === 'POST' && Boolean(request.postData()?.includes('requestId'));

export async function loadPage(page: Page, path: string): Promise<void> {
  await page.goto(path);
  await waitForHydration(page);
}

/** Navigates on the client, without loading a new document. */
export async function followLink(page: Page, link: 'Shop' | 'My orders' | 'Back office'): Promise<void> {
  await page.getByRole('navigation').getByRole('link', { name: link }).click();
  await page.getByRole('heading', { level: 1, name: link === 'Shop' ? 'Coffee' : link }).waitFor();
}

export async function fillCart(page: Page, count: number, { sku = 'MUG', name = 'Ana' } = {}): Promise<void> {
  await getQuantityField(page, sku).fill(String(count));
  await page.getByLabel('Name').fill(name);
  await page.getByLabel('Address').fill('1 Main St');
}

/** Clicks the button, and waits for the server's response to that submit. */
export async function submitForm(page: Page, status: string, name?: string): Promise<string> {
  const response = page.waitForResponse((candidate) => isSubmit(candidate.request()));
  await pressButton(page, name);
  await response;
  await page.waitForLoadState();
  return waitForStatus(page, status);
}

/** Clicks the button, and resets the connection after the server responds, or before it receives the request. */
export async function submitAndDrop(
  page: Page,
  droppedMessage: 'response' | 'request',
  name?: string,
): Promise<void> {
  await page.route('**/*', async (route) => {
    // Not `continue()`, which throws if `unroute` has already released the request.
    if (!isSubmit(route.request())) return route.fallback();
    if (droppedMessage === 'response') await dropResponse(route);
    await route.abort('connectionreset');
  });
  await Promise.all([page.waitForEvent('requestfailed', isSubmit), pressButton(page, name)]);
  await waitForStatus(page, 'unknown');
  await page.unroute('**/*');
}

/** Without JavaScript: clicks the button, replaces the response with a 504 page, and navigates back. */
export async function dropResponseAndGoBack(page: Page, name?: string): Promise<void> {
  await page.route('**/*', async (route) => {
    if (!isSubmit(route.request())) return route.fallback();
    await dropResponse(route);
    await route.fulfill({ status: 504, contentType: 'text/html', body: '<h1>Gateway Timeout</h1>' });
  });
  await pressButton(page, name);
  await page.getByText('Gateway Timeout').waitFor();
  await page.unroute('**/*');
  await page.goBack();
}

/** Posts the form natively, twice concurrently, and returns the HTML of both responses. */
export async function postTwice(page: Page, button = {}): Promise<string[]> {
  const fields = await page
    .locator('main form, body > form')
    .evaluate((form: HTMLFormElement) => Object.fromEntries(new FormData(form)) as Record<string, string>);
  const multipart = { ...fields, ...button };
  const post = () =>
    page.request.post(page.url(), { multipart, headers: { Origin: new URL(page.url()).origin } });
  return Promise.all([post(), post()].map(async (response) => (await response).text()));
}

/** Not `route.fetch()`, which would store the response's cookies in the browser. */
export async function dropResponse(route: Route): Promise<void> {
  const request = route.request();
  const init = {
    method: 'POST',
    headers: await request.allHeaders(),
    body: request.postData(),
    redirect: 'manual',
  } as const;
  await (await fetch(request.url(), init)).arrayBuffer();
}

/**
 * Double-clicks with a 300 ms interval, and returns the text of the element under the second click. That click is
 * sent after `waitForRender` with a fixed timestamp, so that it hits the updated page however slow the machine is.
 */
export async function doubleClickAcrossRender(button: Locator, waitForRender: () => Promise<unknown>) {
  const page = button.page();
  await button.hover();
  const box = (await button.boundingBox())!;
  const point = { x: box.x + 20, y: box.y + box.height / 2 };
  const session = await page.context().newCDPSession(page);
  const startSeconds = Date.now() / 1000;
  async function clickAt(timestamp: number): Promise<void> {
    for (const type of ['mousePressed', 'mouseReleased'] as const)
      await session.send('Input.dispatchMouseEvent', {
        type,
        ...point,
        button: 'left',
        clickCount: 1,
        timestamp,
      });
  }
  await clickAt(startSeconds);
  await waitForRender();
  const targetText = await page.evaluate(({ x, y }) => document.elementFromPoint(x, y)!.textContent, point);
  await clickAt(startSeconds + 0.3);
  return targetText;
}

/** With SCREENSHOTS=/some/directory, saves the page at desktop and phone widths. */
export async function saveScreenshots(page: Page, name: string): Promise<void> {
  if (!process.env.SCREENSHOTS) return;
  const originalViewport = page.viewportSize()!;
  for (const viewport of [PHONE.viewport, { width: 1280, height: 800 }]) {
    await page.setViewportSize(viewport);
    await page.screenshot({
      path: `${process.env.SCREENSHOTS}/${name}-${viewport.width}.png`,
      fullPage: true,
    });
  }
  await page.setViewportSize(originalViewport);
}
