import { spawn, type ChildProcess } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Browser, Page } from 'playwright-core';
import { startTestDatabase, type TestDatabase } from '../../src/testing';
import { readCodeBlocks } from '../docs/code-blocks';
import { simulateDeploy, startTruncatingProxy } from '../e2e/network';
import { waitForHydration, launchBrowser } from '../e2e/site';
import { dropResponseAndGoBack, pressButton } from '../e2e/interactions';
import { runSql } from '../support/create-database';
import { environment, installApp, runCommand, tempDirectory, tarball } from './install';

const SETUP_COMMANDS = {
  7: [
    'prisma init --datasource-provider postgresql --output ../generated/prisma --no-skills',
    'orderonce init',
    'prisma migrate deploy',
    'prisma generate',
  ],
  8: [
    'prisma orm init --yes --target postgres --authoring psl --skip-install',
    'orderonce init',
    'prisma contract emit',
    'prisma db update',
    'orderonce repair',
  ],
};

const PRISMA_7_CLIENT = `import { PrismaPg } from '@prisma/adapter-pg';
import { poolConfig } from 'orderonce';
import { PrismaClient } from '@/generated/prisma/client';
export const db = new PrismaClient({ adapter: new PrismaPg(poolConfig(process.env.DATABASE_URL)) });`;

describe.each([
  [
    'the newest Next.js, with Cache Components and Prisma 8',
    8,
    join(__dirname, '../prisma8'),
    { cacheComponents: true, partialPrefetching: true },
  ],
  [
    'the oldest Next.js and React that the peer ranges allow, with Prisma 7',
    7,
    join(__dirname, 'locks/next-15'),
    {},
  ],
])('on %s', (_name, prismaVersion, baseDirectory, nextConfig) => {
  const app = fs.mkdtempSync(join(tempDirectory, 'next-'));
  let database: TestDatabase;
  let browser: Browser;
  let server: ChildProcess | undefined;
  let origin: string | undefined;

  function writeAppFile(path: string, text: string) {
    fs.mkdirSync(dirname(join(app, path)), { recursive: true });
    fs.writeFileSync(join(app, path), text);
  }

  beforeAll(async () => {
    database = await startTestDatabase({ migrations: false, allowOverlap: true });
    await installApp(
      app,
      tarball,
      [
        'next',
        'react',
        'react-dom',
        'typescript',
        '@types/node',
        '@types/react',
        ...(prismaVersion === 7 ? ['prisma', '@prisma/client', '@prisma/adapter-pg'] : []),
        'dotenv',
        'tsx',
      ],
      baseDirectory,
    );
    // The relevant part of create-next-app's output.
    writeAppFile('next.config.js', `module.exports = ${JSON.stringify(nextConfig)};`);
    const compilerOptions = {
      strict: true,
      module: 'esnext',
      moduleResolution: 'bundler',
      paths: { '@/*': ['./*'] },
    };
    writeAppFile('tsconfig.json', JSON.stringify({ compilerOptions }));
    writeAppFile(
      'app/layout.jsx',
      `import Link from 'next/link';
      export default ({ children }) => <html><body><Link href="/away">Away</Link>{children}</body></html>;`,
    );

    const runNpx = (command: string) => runCommand(app, ['npx', '--no', '--', ...command.split(' ')]);
    const [initCommand, ...schemaCommands] = SETUP_COMMANDS[prismaVersion];
    await runNpx(initCommand);
    writeAppFile('.env', `DATABASE_URL=${database.url}`);
    for (const { fileName, code } of readCodeBlocks('docs/guides/getting-started.md'))
      if (fileName) writeAppFile(fileName, code);
    for (const { fileName, code } of readCodeBlocks('docs/guides/forms.md')) {
      if (fileName && !code.includes('react-hook-form'))
        writeAppFile(fileName.replace('checkout', 'forms'), code);
    }
    writeAppFile(
      'app/button/page.jsx',
      `import { BuyButton } from '../forms/buy-button';
      export default () => <BuyButton sku="MUG" />;`,
    );
    writeAppFile('app/away/page.jsx', 'export default () => <h1>Away</h1>;');
    writeAppFile('lib/session.ts', "export const getSession = async () => ({ userId: 'ana' });");
    if (prismaVersion === 7) writeAppFile('src/prisma/db.ts', PRISMA_7_CLIENT);
    for (const command of schemaCommands) await runNpx(command);
    await runNpx('tsx --env-file=.env seed.ts');
    await runNpx('next build');
    browser = await launchBrowser();

    const startArgs = ['node_modules/next/dist/bin/next', 'start', '-H', '127.0.0.1', '-p', '0'];
    server = spawn(process.execPath, startArgs, {
      cwd: app,
      env: environment,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    for await (const line of createInterface(server.stdout!)) {
      if ((origin = /http:\/\/127[\d.:]+/.exec(line)?.[0])) break;
    }
  });

  afterAll(async () => {
    await browser?.close();
    server?.kill();
    await database?.stop();
  });

  const findOrders = async (customer: string) =>
    runSql(database.url, `SELECT id FROM "Order" WHERE "customerId" = '${customer}'`);
  const waitForStatus = (page: Page, text: string | RegExp) =>
    page.getByRole('status').filter({ hasText: text }).waitFor();

  async function openPage(path: string, javaScriptEnabled: boolean): Promise<Page> {
    await runSql(database.url, `UPDATE "Order" SET "customerId" = 'earlier'`);
    const page = await browser.newPage({ baseURL: origin, javaScriptEnabled });
    await page.goto(path);
    if (javaScriptEnabled) await waitForHydration(page);
    return page;
  }

  test.each([
    ['getting-started.md', '/checkout', 'guest'],
    ['forms.md', '/forms', 'ana'],
  ])(
    'without JavaScript, the form of %s places one order across Back and a second submit',
    async (_, path, customer) => {
      const page = await openPage(path, false);
      await pressButton(page, 'Order');
      await waitForStatus(page, 'send it again to confirm');
      await pressButton(page, 'Order');
      await waitForStatus(page, /[\da-f-]{36}/);
      expect(await page.getByRole('status').innerText()).toContain((await findOrders(customer))[0]!.id);

      await page.goto(path);
      await pressButton(page, 'Order');
      await waitForStatus(page, 'had already gone through');
      expect(await findOrders(customer)).toHaveLength(1);
    },
  );

  test('without JavaScript, a lost response, Back and a second submit place one order', async () => {
    const page = await openPage('/forms', false);
    await page.context().addCookies([{ name: 'orderonce', value: 'set-at-the-first-page', url: origin }]);
    await dropResponseAndGoBack(page, 'Order');
    await pressButton(page, 'Order');
    await waitForStatus(page, 'had already gone through');
    expect(await findOrders('ana')).toHaveLength(1);
  });

  test('a form is disabled once it is done, and is reset when the router shows it again', async () => {
    const page = await openPage('/forms', true);
    for (const count of [1, 2]) {
      await pressButton(page, 'Order');
      await waitForStatus(page, 'Done.');
      expect(await page.getByLabel('Quantity').isDisabled()).toBe(true);
      expect(await findOrders('ana')).toHaveLength(count);
      await page.getByRole('link', { name: 'Away' }).click();
      await page.getByRole('heading', { name: 'Away' }).waitFor();
      await page.goBack();
    }
  });

  test('a second click on a button is a replay', async () => {
    const page = await openPage('/button', true);
    for (const message of ['Done.', 'had already gone through']) {
      await pressButton(page, 'Buy');
      await waitForStatus(page, message);
    }
    expect(await findOrders('ana')).toHaveLength(1);
  });

  test('a form recovers from a deploy, and then from a truncated response', async () => {
    const httpProxy = await startTruncatingProxy(origin!, 0.5);
    try {
      const page = await openPage(`${origin}/forms`, true);
      await simulateDeploy(page);
      await page.getByLabel('Quantity').fill('2');
      await pressButton(page, 'Order');
      await waitForStatus(page, 'has been reloaded');
      expect(await page.getByLabel('Quantity').inputValue()).toBe('2');

      const proxiedPage = await openPage(`${httpProxy.url}/forms`, true);
      await pressButton(proxiedPage, 'Order');
      await waitForStatus(proxiedPage, 'could not tell');
      await pressButton(proxiedPage, 'Order');
      await waitForStatus(proxiedPage, 'had already gone through');
      expect([httpProxy.fired, (await findOrders('ana')).length]).toEqual([true, 1]);
    } finally {
      httpProxy.stop();
    }
  });
});
