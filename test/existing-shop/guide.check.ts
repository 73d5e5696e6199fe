// Follows docs/guides/existing-app.md on a copy of examples/existing-shop, with the packed orderonce.
// Needs a PostgreSQL server: npm run with-server -- postgresql npm run test:existing-shop
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { startFaultProxy, type FaultProxy } from '../../src/testing';
import { environment, root, runCommand, tempDirectory, tarball } from '../package/install';
import { expectOnlyLockedVersions, extendLock } from '../package/lock';
import { createDatabase, runSql, type Database } from '../support/create-database';
import { serverUrl } from '../support/environment';

const guide = fs.readFileSync(join(root, 'docs/guides/existing-app.md'), 'utf8');
const readCodeBlocks = (language: string) =>
  Array.from(guide.matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, 'gm')), (match) => match[1]!);

const app = join(tempDirectory, 'shop');
const runInApp = (command: string) => runCommand(app, command.split(' '), { DATABASE_URL: database.url });
let database: Database;
let proxy: FaultProxy;

// Node's sessionStorage is shared by the process. Without it, each tab falls back to its own memory.
Object.defineProperty(globalThis, 'sessionStorage', { value: undefined });

beforeAll(async () => {
  if (!serverUrl?.startsWith('postgres')) throw new Error('TEST_DATABASE_URL must name a PostgreSQL server.');
  database = await createDatabase(serverUrl, { migrate: false });
  proxy = await startFaultProxy(database.url);
  fs.cpSync(join(root, 'examples/existing-shop'), app, { recursive: true });
  for (const command of ['npm ci', 'npx prisma migrate deploy', 'npx prisma generate'])
    await runInApp(command);
  await runSql(
    database.url,
    `INSERT INTO "User" (email, token) VALUES ('a@example.com', 'a'), ('b@example.com', 'b')`,
  );
});

afterAll(async () => {
  await proxy?.stop();
  await database?.drop();
});

/** Starts the shop's server behind the proxy, and copies the current version of its browser code. */
function useShop() {
  let server, siteUrl: string, browserPath: string;
  beforeAll(async () => {
    const env = {
      ...environment,
      PORT: '0',
      DATABASE_URL: `${proxy.url}?connection_limit=10`,
      NODE_ENV: 'test',
    };
    server = spawn(process.execPath, ['--import', 'tsx', 'server.ts'], {
      cwd: app,
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    [siteUrl] = await once(createInterface(server.stdout), 'line', { signal: AbortSignal.timeout(60_000) });
    // jest caches each module by its path.
    browserPath = join(tempDirectory, `browser-${server.pid}.ts`);
    fs.copyFileSync(join(app, 'browser.ts'), browserPath);
  });
  afterAll(() => void server?.kill());

  /** Loads the browser code in a separate module registry, as a new tab would. */
  function openTab() {
    let browser;
    jest.isolateModules(() => void (browser = require(browserPath)));
    return browser;
  }

  async function createProduct(units: number) {
    const insert = `INSERT INTO "Product" (name, price, stock) VALUES ('Mug', 12.50, ${units}) RETURNING id`;
    const [{ id }] = await runSql(database.url, insert);
    const totalsQuery = `SELECT stock, (SELECT count(*)::int FROM "OrderItem" WHERE "productId" = ${id}) AS orders
      FROM "Product" WHERE id = ${id}`;
    return {
      buy: (token = 'a', tab = openTab()) => tab.buy(siteUrl, token, [{ productId: id, quantity: 1 }]),
      getTotals: async () => (await runSql(database.url, totalsQuery))[0],
    };
  }

  return {
    createProduct,
    async clickTwice() {
      const { buy, getTotals } = await createProduct(5);
      const tab = openTab();
      for (let clickCount = 0; clickCount < 2; clickCount++)
        expect(await buy('a', tab)).toMatchObject({ ok: true });
      return getTotals();
    },
    async dropCommitResponse() {
      const { buy, getTotals } = await createProduct(5);
      const fault = proxy.dropNextCommitReply();
      expect(await buy()).toMatchObject({ ok: true, value: { total: '12.5' } });
      expect(fault.fired).toBe(true);
      return getTotals();
    },
    async dropHttpResponse() {
      const { buy, getTotals } = await createProduct(5);
      const send = fetch;
      const spy = jest.spyOn(globalThis, 'fetch').mockImplementationOnce(async (...request) => {
        await send(...request);
        throw new TypeError('fetch failed');
      });
      expect(await buy()).toMatchObject({ ok: true, value: { total: '12.5' } });
      expect(spy).toHaveBeenCalledTimes(2);
      spy.mockRestore();
      return getTotals();
    },
    /** The second buyer's request runs completely just before the first one's decrement. */
    async raceForLastUnit() {
      const { buy, getTotals } = await createProduct(1);
      const barrier = proxy.pause({ match: /\bUPDATE \S*"Product"/ });
      const first = buy('a');
      await barrier.reached;
      await buy('b');
      barrier.release();
      await first;
      return getTotals();
    },
  };
}

describe('before the change', () => {
  const shop = useShop();

  test('a lost COMMIT response duplicates the order', async () =>
    expect(await shop.dropCommitResponse()).toEqual({ orders: 2, stock: 3 }));

  test('a lost HTTP response duplicates the order', async () =>
    expect(await shop.dropHttpResponse()).toEqual({ orders: 2, stock: 3 }));

  test('a second click duplicates the order', async () =>
    expect(await shop.clickTwice()).toEqual({ orders: 2, stock: 3 }));

  test('two buyers both get the last unit', async () =>
    expect(await shop.raceForLastUnit()).toEqual({ orders: 2, stock: -1 }));
});

describe("after the guide's commands and diffs", () => {
  const patch = readCodeBlocks('diff').join('');
  beforeAll(async () => {
    const locked = extendLock(app);
    for (const command of readCodeBlocks('sh')[0]!.trim().split('\n'))
      await runInApp(command.replace(/\S+\.tgz/, tarball));
    expectOnlyLockedVersions(app, locked);
    fs.writeFileSync(join(tempDirectory, 'guide.patch'), patch);
    await runInApp('git apply ../guide.patch');
  });
  const shop = useShop();

  test('the change adds at most 26 lines, and compiles', async () => {
    expect(patch.match(/^\+(?!\+)/gm)!.length).toBeLessThanOrEqual(26);
    expect(await runInApp('npx tsc')).toBe('');
  });

  test('a lost COMMIT response creates one order', async () =>
    expect(await shop.dropCommitResponse()).toEqual({ orders: 1, stock: 4 }));

  test('a lost HTTP response creates one order', async () =>
    expect(await shop.dropHttpResponse()).toEqual({ orders: 1, stock: 4 }));

  test('a second click creates one order', async () =>
    expect(await shop.clickTwice()).toEqual({ orders: 1, stock: 4 }));

  test('one of two buyers gets the last unit', async () =>
    expect(await shop.raceForLastUnit()).toEqual({ orders: 1, stock: 0 }));

  test('forty concurrent buyers of five units create five orders, each with one receipt', async () => {
    const send = async () => (await runInApp('npx tsx send-receipts.ts')).match(/comes to 12\.50/g);
    await send();
    const { buy, getTotals } = await shop.createProduct(5);
    const outcomes = await Promise.all(Array.from({ length: 40 }, () => buy()));
    expect(outcomes.filter(({ error }) => error?.code === 'insufficient_stock')).toHaveLength(35);
    expect(await getTotals()).toEqual({ orders: 5, stock: 0 });
    expect(await send()).toHaveLength(5);
  });
});
