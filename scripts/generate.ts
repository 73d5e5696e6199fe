import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { PROVIDERS, type Provider } from '../src/store/driver';
import { installPrisma6 } from '../test/support/install-prisma';

const root = join(__dirname, '..');

/**
 * Generates a client if its schemas or Prisma have changed, and returns the path of its module. The output is:
 * - generated/<provider> by default;
 * - with `test`, generated/test-<provider>, which adds an application's models. With TEST_PRISMA=6 it is a
 *   Prisma 6 client under test/prisma6, where it resolves its own runtime;
 * - with `benchmark`, generated/bench-<provider>, which adds the models of bench/own-tables.prisma.
 */
export function generateClient(provider: Provider, { test = false, benchmark = false } = {}): string {
  const prisma6 = test && process.env.TEST_PRISMA === '6';
  const baseDirectory = prisma6 ? dirname(installPrisma6()) : root;
  const outputDirectory = join(
    baseDirectory,
    'generated',
    test ? `test-${provider}` : benchmark ? `bench-${provider}` : provider,
  );
  const schemaDirectory = join(root, 'prisma', provider);
  const files = fs.readdirSync(schemaDirectory).filter((name) => name.endsWith('.prisma'));
  const schemas = [
    ...files.map((name) => join(schemaDirectory, name)),
    ...(test ? [join(root, 'test/support/application.prisma')] : []),
    ...(benchmark ? [join(root, 'bench/own-tables.prisma')] : []),
  ].map((path) => ({ name: basename(path), text: fs.readFileSync(path, 'utf8') }));
  const prismaManifest = fs.readFileSync(join(baseDirectory, 'node_modules/prisma/package.json'));
  const stampFile = `.stamp-${createHash('sha256').update(prismaManifest).update(JSON.stringify(schemas)).digest('hex')}`;
  const isUpToDate = (): boolean => fs.existsSync(join(outputDirectory, stampFile));
  if (isUpToDate()) return join(outputDirectory, 'client');

  // Built in a temporary directory and renamed, so that a concurrent run never loads a partial client.
  fs.mkdirSync(join(baseDirectory, 'generated'), { recursive: true });
  const temporaryDirectory = fs.mkdtempSync(join(baseDirectory, 'generated/.tmp-'));
  try {
    for (const { name, text } of schemas) {
      const redirectedSchema = text.replace(/^(\s*output\s*=\s*)".*"/m, '$1"client"');
      fs.writeFileSync(
        join(temporaryDirectory, name),
        prisma6 ? convertToPrisma6(redirectedSchema) : redirectedSchema,
      );
    }
    const cli = join(baseDirectory, 'node_modules/prisma/build/index.js');
    const env = { ...process.env, CHECKPOINT_DISABLE: '1' };
    execFileSync(process.execPath, [cli, 'generate', '--schema', temporaryDirectory], {
      cwd: baseDirectory,
      env,
      stdio: 'pipe',
    });
    fs.writeFileSync(join(temporaryDirectory, 'client', stampFile), '');
    if (!isUpToDate() && fs.existsSync(outputDirectory))
      fs.renameSync(outputDirectory, join(temporaryDirectory, 'stale'));
    fs.renameSync(join(temporaryDirectory, 'client'), outputDirectory);
  } catch (error) {
    if (!isUpToDate()) throw error;
  } finally {
    fs.rmSync(temporaryDirectory, { recursive: true, force: true });
  }
  return join(outputDirectory, 'client');
}

/** Selects Prisma 6's default generator and its Rust engine, which needs a URL in the datasource. */
function convertToPrisma6(schema: string): string {
  return schema
    .replace(/^generator [^}]*/m, 'generator client {\nprovider = "prisma-client-js"\noutput = "client"\n')
    .replace(/^datasource .*/m, '$&\nurl = env("DATABASE_URL")');
}

if (require.main === module) {
  const requestedProviders = PROVIDERS.filter((provider) => process.argv.includes(provider));
  for (const provider of requestedProviders.length > 0 ? requestedProviders : PROVIDERS)
    generateClient(provider);
}
