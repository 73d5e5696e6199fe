import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { exampleEnv } from '../../scripts/example';
import { buildDirectory } from './build';

export interface Site {
  url: string;
  /** Opens `path` in a new browser context. */
  open(path: string, options?: BrowserContextOptions & { before?: (page: Page) => unknown }): Promise<Page>;
  /** Closes the pages, and returns their uncaught errors. */
  closePages(): Promise<string[]>;
  stop(): Promise<void>;
}

/** Serves the built example with `node ...args`, on a free port, and starts a browser. */
export async function startSite(args: string[], env: Record<string, string> = {}): Promise<Site> {
  const browser = await launchBrowser();
  const server = spawn(process.execPath, args, {
    cwd: buildDirectory,
    env: { ...exampleEnv, PORT: '0', ...env },
  });
  const exited = once(server, 'exit');
  const url = await waitForUrl(server).catch((error) => browser.close().then(() => Promise.reject(error)));
  // The first request waits for seeding, which must not count towards a test's timeout.
  await (await fetch(url)).arrayBuffer();
  const errors: string[] = [];
  return {
    url,
    async open(path, { before, ...options } = {}) {
      const context = await browser.newContext({ baseURL: url, ...options });
      context.setDefaultTimeout(30_000);
      context.on('weberror', (event) => errors.push(event.error().message));
      const page = await context.newPage();
      await before?.(page);
      await page.goto(path);
      if (options.javaScriptEnabled !== false) await waitForHydration(page);
      return page;
    },
    async closePages() {
      for (const context of browser.contexts()) await context.close();
      return errors.splice(0);
    },
    async stop() {
      await browser.close();
      server.kill('SIGKILL');
      await exited;
    },
  };
}

/** Resolves once React handles the page's forms. Before that, a submit is native. */
export async function waitForHydration(page: Page): Promise<void> {
  await page.waitForFunction(() =>
    [...document.querySelectorAll('nav, form, button')].every((element) =>
      Object.keys(element).some((key) => key.startsWith('__reactProps')),
    ),
  );
}

/** Waits for a form to reach a status, and returns its message. */
export const waitForStatus = (page: Page, status: string): Promise<string> =>
  page.locator(`[role=status][data-status=${status}]`).first().innerText();

function waitForUrl(server: ChildProcess): Promise<string> {
  let output = '';
  return new Promise((resolve, reject) => {
    server.stderr!.on('data', (chunk) => (output += chunk));
    server.stdout!.on('data', (chunk) => {
      const url = /http:\/\/127\.0\.0\.1:\d+/.exec((output += chunk))?.[0];
      if (url) resolve(url);
    });
    server.on('exit', () => reject(new Error(`The example did not start:\n${output}`)));
  });
}

export function launchBrowser(): Promise<Browser> {
  const candidatePaths = process.env.PATH!.split(delimiter).map((directory) => join(directory, 'chromium'));
  const executablePath = process.env.CHROMIUM || candidatePaths.find((path) => existsSync(path));
  if (!executablePath)
    throw new Error('Install chromium, or set CHROMIUM to the path of Chromium or Chrome.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
