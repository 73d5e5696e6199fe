import * as fs from 'node:fs';
import { join } from 'node:path';
import { installApp, runCommand, tempDirectory, tarball } from './install';
import { getLockedVersion } from './lock';

async function installWithPeers(baseDirectory: string | undefined, ...names: string[]): Promise<string> {
  const app = fs.mkdtempSync(join(tempDirectory, 'peers-'));
  await installApp(app, tarball, names, baseDirectory);
  return app;
}

const getInstalledVersion = (app, name) =>
  JSON.parse(fs.readFileSync(join(app, 'node_modules', name, 'package.json'), 'utf8')).version;

test.each([
  ['Prisma 6.19', '../prisma6', [], /^6\.19\./, /^6\.19\./],
  ['a stub of prisma@8, with @prisma/prisma7', 'locks/prisma-8', ['@prisma/client'], /^8\./, /^7\./],
])(
  'the package installs and loads alongside %s, without changing its versions',
  async (_, base, names, cliVersion, clientVersion) => {
    const app = await installWithPeers(join(__dirname, base), ...names);
    expect(getInstalledVersion(app, 'prisma')).toMatch(cliVersion);
    expect(getInstalledVersion(app, '@prisma/client')).toMatch(clientVersion);
    expect(await runCommand(app, ['node', '-p', "typeof require('orderonce').createOnce"])).toBe(
      'function\n',
    );
  },
);

describe('a production install', () => {
  let app: string;
  const runScript = async (script) => (await runCommand(app, ['node', '-e', script])).trim();
  beforeAll(async () => void (app = await installWithPeers(undefined, '@prisma/client')));

  test('does not include PGlite', () => {
    expect(fs.readFileSync(join(app, 'package-lock.json'), 'utf8')).not.toContain('/@electric-sql/pglite"');
    expect(fs.existsSync(join(app, 'node_modules/@electric-sql'))).toBe(false);
  });

  test('has a fault proxy that forwards a connection', async () => {
    const output = await runScript(`
      const net = require('node:net');
      const server = net.createServer(() => (console.log('reached'), process.exit()));
      server.listen(0, '127.0.0.1', async () => {
        const { startFaultProxy } = require('orderonce/testing');
        const proxy = await startFaultProxy('postgresql://127.0.0.1:' + server.address().port);
        net.connect(new URL(proxy.url).port, '127.0.0.1');
      });`);
    expect(output).toBe('reached');
  });

  test('gets an error from startTestDatabase with a working command to install PGlite', async () => {
    const startScript = `require('orderonce/testing').startTestDatabase().then(
      (database) => (console.log(database.url), database.stop()),
      (error) => console.log(error.message))`;
    const [problem, command] = (await runScript(startScript)).split(' Run: ');
    expect(problem).toBe('startTestDatabase needs PGlite, which is not installed.');
    // The command names a minor version, and the lock file supplies the patch.
    const patch = /\.\d+$/.exec(getLockedVersion('@electric-sql/pglite'))![0];
    await runCommand(app, `${command}${patch}`.split(' '));
    expect(getInstalledVersion(app, '@electric-sql/pglite')).toBe(getLockedVersion('@electric-sql/pglite'));
    expect(await runScript(startScript)).toMatch(/^postgresql:\/\//);
  });
});
