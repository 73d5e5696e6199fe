import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { toContractPart } from '../../src/cli/prisma8/contract-models';
import { readPart } from '../../src/cli/schema/parts';
import { installPrisma8 } from '../support/install-prisma';

export const CONTRACT_HEADER = '// use prisma-8\n\ncapabilities {\n  +postgres15\n  +postgresDriver\n}\n';

export const formatConfig = (contract: string): string => `
import { defineConfig } from '@prisma/orm-postgres/config';
import { definePrismaConfig } from 'prisma/config';
export default definePrismaConfig({
  parent: false,
  orm: defineConfig({ contract: ${contract}, db: { connection: process.env['DATABASE_URL']! } }),
});`;

/** Runs Prisma 8's CLI, and returns its standard output. */
export function runPrisma8(cwd: string, args: string[], env: NodeJS.ProcessEnv = {}): string {
  return execFileSync(process.execPath, [join(installPrisma8(), '.bin/prisma'), ...args], {
    cwd,
    env: { ...process.env, ...env, DO_NOT_TRACK: '1', NODE_OPTIONS: '' },
    encoding: 'utf8',
    stdio: 'pipe',
  });
}

/** Emits the contract of orderonce's models and the test application's, if it has changed. Returns its directory. */
export function emitContract(): string {
  const source = [
    CONTRACT_HEADER,
    ...(['once', 'shop'] as const).map((name) => toContractPart(readPart('postgresql', name)).models),
    fs.readFileSync(join(__dirname, 'application.prisma'), 'utf8'),
  ].join('\n');
  const directory = join(__dirname, 'generated/contract');
  const stampFile = join(
    directory,
    hash('sha256', source + fs.readFileSync(join(__dirname, 'package.json'))),
  );
  if (fs.existsSync(stampFile)) return directory;
  fs.rmSync(directory, { recursive: true, force: true });
  fs.mkdirSync(directory, { recursive: true });
  fs.writeFileSync(join(directory, 'contract.prisma'), source);
  fs.writeFileSync(join(directory, 'prisma.config.ts'), formatConfig("'./contract.prisma'"));
  runPrisma8(directory, ['contract', 'emit']);
  fs.writeFileSync(stampFile, '');
  return directory;
}

export const readContractJson = (): object =>
  JSON.parse(fs.readFileSync(join(emitContract(), 'contract.json'), 'utf8'));
