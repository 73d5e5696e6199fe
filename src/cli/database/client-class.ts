// The project's generated client is TypeScript for its bundler, and `prisma generate` takes seconds.
// A generated client is only a call of the runtime's `getPrismaClient`, so the CLI makes that call itself.
import { dirname, join } from 'node:path';
import type { PrismaClientLike } from '../../prisma/types';
import { parseSchema, type Block } from '../../prisma/schema-parser';
import type { Project } from '../project/project';
import { findShopPrefix, readPart } from '../schema/parts';

export type PrismaClient = PrismaClientLike & { $disconnect(): Promise<void> };

/** Returns a `PrismaClient` class for orderonce's models, on the runtime of the project's `@prisma/client`. */
export function createClientClass(project: Project): new (options: object) => PrismaClient {
  const { provider, prisma } = project;
  const manifest = project.resolveModule('@prisma/client/package.json', `@prisma/client@${prisma.major}`);
  const loadRuntimeFile = (name: string) => require(join(dirname(manifest), 'runtime', name));
  const models = (['once', 'shop'] as const)
    .map((name) => applyNameMappings(project, readPart(provider, name, findShopPrefix(project)).models))
    .join('\n');
  const urlSetting = prisma.major === 6 ? 'url = env("DATABASE_URL")' : '';
  const config = {
    activeProvider: provider,
    clientVersion: require(manifest).version,
    inlineSchema: `datasource db {\nprovider = "${provider}"\n${urlSetting}\n}\n${models}`,
    runtimeDataModel: createDataModel(parseSchema(models)),
  };

  if (prisma.major === 6) {
    return loadRuntimeFile('library.js').getPrismaClient({
      ...config,
      // The runtime searches `dirname` for the query engine, which Prisma's CLI downloads into this package.
      dirname: dirname(prisma.require.resolve('@prisma/engines/package.json')),
      relativePath: '.',
      datasourceNames: ['db'],
      inlineDatasources: { db: { url: { fromEnvVar: 'DATABASE_URL', value: null } } },
    });
  }
  const compiler = `query_compiler_small_bg.${provider}`;
  return loadRuntimeFile('client.js').getPrismaClient({
    ...config,
    previewFeatures: [],
    // A graph with no nodes. It only disables the reuse of query plans across argument values.
    parameterizationSchema: { strings: [], graph: 'AAAA' },
    compilerWasm: {
      importName: './query_compiler_small_bg.js',
      getRuntime: async () => loadRuntimeFile(`${compiler}.js`),
      getQueryCompilerWasmModule: () =>
        WebAssembly.compile(Uint8Array.fromBase64(loadRuntimeFile(`${compiler}.wasm-base64.js`).wasm)),
    },
  });
}

/** Copies the project's `@@map` and `@map` names into the shipped `models`. */
function applyNameMappings(project: Project, models: string): string {
  let text = models;
  const insertText = (offset: number, addition: string): void => {
    text = text.slice(0, offset) + addition + text.slice(offset);
  };
  // In reverse, so that an insertion does not move the remaining offsets.
  for (const model of parseSchema(models).toReversed()) {
    const declared = project.declarations.find(({ name }) => name === model.name);
    if (!declared) continue;
    if (declared.dbName !== model.name)
      insertText(model.end - 1, `@@map(${JSON.stringify(declared.dbName)})\n`);
    for (const { name, end } of [...model.fields.values()].toReversed()) {
      const dbName = declared.fields.get(name)?.dbName ?? name;
      if (dbName !== name) insertText(end, ` @map(${JSON.stringify(dbName)})`);
    }
  }
  return text;
}

function createDataModel(blocks: Block[]): object {
  const models = blocks.map(({ name, dbName, fields }) => {
    const runtimeFields = Array.from(fields.values(), (field) => ({
      name: field.name,
      dbName: field.dbName,
      type: field.type,
      kind: blocks.some((block) => block.name === field.type) ? 'object' : 'scalar',
    }));
    return [name, { dbName, fields: runtimeFields }];
  });
  return { models: Object.fromEntries(models), enums: {}, types: {} };
}
