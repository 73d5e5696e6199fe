import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createShop } from '../../src';
import { startTestDatabase } from '../../src/testing';
import { createClient } from '../support/create-client';

const dataDir = mkdtempSync(join(tmpdir(), 'orderonce-demo-'));
afterAll(() => rmSync(dataDir, { recursive: true }));

async function runDemo() {
  // The demo must ignore DATABASE_URL, so it is set to an invalid value.
  const env = { ...process.env, DEMO_DATA_DIR: dataDir, DATABASE_URL: 'not a URL' };
  const { stdout } = await promisify(execFile)('npm', ['start'], { cwd: join(__dirname, '../..'), env });
  return stdout.match(/^[* ] .*/gm)!.map((row) => row.trim().split(/ {2,}/));
}

test('npm start duplicates an order only with a plain retry, on a second run too, and the audit passes', async () => {
  const expectedRows = [
    ['Before', '0', '10'],
    ['* Order 1 cup', '2', '8', 'no error'],
    ['Before', '0', '10'],
    ['* Order 1 mug', '1', '9', 'ok, replayed: true'],
    ['The same request again', '1', '9', 'ok, replayed: true'],
    ['The same id, for 2 mugs', '1', '9', 'refused: request_mismatch'],
    ['* Receive 10 mugs', '1', '19', 'ok, replayed: true'],
  ];
  expect(await runDemo()).toEqual(expectedRows);
  expect(await runDemo()).toEqual(expectedRows);

  const database = await startTestDatabase({ dataDir });
  const prisma = createClient(database.url);
  try {
    expect(await prisma.order.count()).toBe(3);
    expect(await prisma.order.count({ where: { requestId: 'checkout-1042' } })).toBe(1);
    expect(await createShop({ prisma, provider: 'postgresql' }).audit()).toEqual({ ok: true, problems: [] });
  } finally {
    await prisma.$disconnect();
    await database.stop();
  }
}, 180_000);
