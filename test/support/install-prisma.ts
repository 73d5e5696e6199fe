import { execSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';

export const installPrisma6 = (): string =>
  // The second command fetches the engines, if npm ran no install script.
  installPackages('prisma6', ['npm ci --include=dev', 'node node_modules/prisma/build/index.js version']);

export const installPrisma8 = (): string =>
  installPackages('prisma8', ['npm ci --include=dev --ignore-scripts']);

/** Installs the packages of test/<name> on first use, and returns their node_modules. */
function installPackages(name: string, commands: string[]): string {
  const directory = join(__dirname, '..', name);
  const target = join(directory, 'node_modules');
  if (fs.existsSync(target)) return target;
  // Installed in a temporary directory and renamed, since two test files may call this concurrently.
  const temporaryDirectory = fs.mkdtempSync(join(__dirname, `../../node_modules/.${name}-`));
  try {
    for (const file of ['package.json', 'package-lock.json']) {
      fs.copyFileSync(join(directory, file), join(temporaryDirectory, file));
    }
    for (const command of commands) execSync(command, { cwd: temporaryDirectory, stdio: 'pipe' });
    fs.renameSync(join(temporaryDirectory, 'node_modules'), target);
  } catch (error) {
    if (!fs.existsSync(target)) throw error;
  } finally {
    fs.rmSync(temporaryDirectory, { recursive: true, force: true });
  }
  return target;
}
