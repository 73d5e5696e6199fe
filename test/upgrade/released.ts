import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';

const root = join(__dirname, '../..');

/** The commit of each release. A shallow clone does not have them. */
const COMMITS = { '0.1.0': '96f93e6', '0.2.0': '9278972' };

/** Returns a directory with a release's source and its own dependencies. Its peers resolve to this checkout's. */
export function checkOutRelease(version: keyof typeof COMMITS = '0.1.0'): string {
  const directory = join(root, 'generated', `release-${version}`);
  if (fs.existsSync(directory)) return directory;
  // Built in a temporary directory and renamed, since two test files may call this concurrently.
  fs.mkdirSync(join(root, 'generated'), { recursive: true });
  const temporaryDirectory = fs.mkdtempSync(join(root, 'generated/.tmp-'));
  const paths = ['src', 'prisma', 'package.json', 'package-lock.json'];
  const archive = execFileSync('git', ['archive', COMMITS[version], ...paths], {
    cwd: root,
    maxBuffer: 2 ** 26,
  });
  execFileSync('tar', ['-x', '-C', temporaryDirectory], { input: archive });
  const manifest = JSON.parse(fs.readFileSync(join(temporaryDirectory, 'package.json'), 'utf8'));
  const { name, type, dependencies } = manifest;
  fs.writeFileSync(
    join(temporaryDirectory, 'package.json'),
    JSON.stringify({ name, version, type, dependencies }),
  );
  // The release's lock file fixes the versions.
  execFileSync('npm', ['install', '--ignore-scripts', '--prefer-offline', '--prefix', temporaryDirectory], {
    stdio: 'pipe',
  });
  try {
    fs.renameSync(temporaryDirectory, directory);
  } catch (error) {
    fs.rmSync(temporaryDirectory, { recursive: true });
    if (!fs.existsSync(directory)) throw error;
  }
  return directory;
}
