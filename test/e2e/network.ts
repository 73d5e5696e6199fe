import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { Page } from 'playwright-core';

/** Proxies the site, and closes the connection after `fraction` of the first submit's response. */
export async function startTruncatingProxy(
  siteUrl: string,
  fraction: number,
  beforeClose?: () => Promise<unknown>,
) {
  let fired = false;
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    // Uncompressed, so that the browser can parse a partial body.
    const headers = { ...request.headers, 'accept-encoding': 'identity' };
    const [upstreamResponse] = await once(
      forward(siteUrl + request.url, { method: request.method, headers }).end(body),
      'response',
    );
    response.writeHead(upstreamResponse.statusCode, upstreamResponse.headers);
    if (fired || !body.includes('requestId')) return upstreamResponse.pipe(response);
    fired = true;
    const fullBody = await buffer(upstreamResponse);
    response.write(fullBody.subarray(0, fullBody.length * fraction), async () => {
      await beforeClose?.();
      response.socket?.end();
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    get fired() {
      return fired;
    },
    stop: () => server.close().closeAllConnections(),
  };
}

/** Until the page is reloaded, its action ids are unknown to the server, as after a new build. */
export async function simulateDeploy(page: Page): Promise<void> {
  let isStalePage = true;
  await page.route('**/*', (route) => {
    if (route.request().isNavigationRequest()) isStalePage = false;
    const headers = route.request().headers();
    if (isStalePage && headers['next-action'])
      headers['next-action'] = headers['next-action'].replace(/.{8}$/, '00000000');
    return route.continue({ headers });
  });
}
