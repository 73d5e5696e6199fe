import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Provider } from '../../store/driver';
import { parseSchema } from '../../prisma/schema-parser';
import { readText } from '../project/paths';
import type { Declaration, Project } from '../project/project';

export interface Migration {
  name: string;
  sql: string;
}

/** The models and migrations that this package ships for `once`, or for the shop. */
export interface Part {
  name: 'once' | 'shop';
  /** Prisma schema text. */
  models: string;
  modelNames: string[];
  migrations: Migration[];
}

/** Fields that distinguish orderonce's model from an application's model of the same name. */
const MARKER_MODELS = {
  once: { model: 'IdempotencyRecord', fields: ['requestId', 'operation', 'scope', 'applied', 'requestHash'] },
  shop: { model: 'StockLevel', fields: ['sku', 'location', 'onHand', 'toShip', 'version'] },
};

const getShippedPath = (provider: Provider, path: string): string =>
  join(__dirname, '../../../prisma', provider, path);

/** Git may have checked the package out with CRLF, and a migration's checksum must not depend on that. */
export const readShippedFile = (provider: Provider, path: string): string =>
  readText(getShippedPath(provider, path)).replaceAll('\r\n', '\n');

/** Only the shop takes the prefix: on its models and tables, and therefore on its constraints and indexes. */
export function readPart(provider: Provider, name: Part['name'], shopPrefix = ''): Part {
  const prefix = name === 'shop' ? shopPrefix : '';
  const models = readShippedFile(provider, `${name}.prisma`);
  const modelNames = parseSchema(models).map((block) => block.name);
  const nameStart = new RegExp(`\\b(?=(?:${modelNames.join('|')})(?:\\b|_))`, 'g');
  const migrations = readdirSync(getShippedPath(provider, 'migrations'))
    .filter((migration) => migration.includes(`_orderonce_${name}`))
    .map((migration) => ({
      name: migration,
      sql: readShippedFile(provider, `migrations/${migration}/migration.sql`).replace(nameStart, prefix),
    }));
  return {
    name,
    models: models.replace(nameStart, prefix),
    modelNames: modelNames.map((model) => prefix + model),
    migrations,
  };
}

/** The migrations of `parts`, in the order in which Prisma applies them. */
export const listMigrations = (parts: Part[]): Migration[] =>
  parts.flatMap(({ migrations }) => migrations).toSorted((a, b) => a.name.localeCompare(b.name));

/** The model whose presence shows that the part is in the project's schema. */
export function findMarkerModel(project: Project, name: Part['name']): Declaration | undefined {
  const { model, fields } = MARKER_MODELS[name];
  return project.declarations.find(
    (block) =>
      block.kind === 'model' &&
      (name === 'shop' ? block.name.endsWith(model) : block.name === model) &&
      fields.every((field) => block.fields.has(field)),
  );
}

/** Empty if the schema's shop has no prefix, and `undefined` if there is no shop. */
export const findShopPrefix = (project: Project): string | undefined =>
  findMarkerModel(project, 'shop')?.name.slice(0, -MARKER_MODELS.shop.model.length);

export const readInstalledParts = (project: Project): Part[] =>
  (['once', 'shop'] as const)
    .filter((name) => findMarkerModel(project, name))
    .map((name) => readPart(project.provider, name, findShopPrefix(project)));

/** The name of a model of orderonce's that the project renames, or whose column it renames. */
export function findRenamedModel(project: Project): string | undefined {
  const shippedModels = readInstalledParts(project).flatMap(({ models }) => parseSchema(models));
  return shippedModels.find(({ name, fields }) => {
    const declared = project.declarations.find((block) => block.name === name);
    const isColumnRenamed = (field: string): boolean =>
      (declared?.fields.get(field)?.dbName ?? field) !== field;
    return declared && (declared.dbName !== name || fields.keys().some(isColumnRenamed));
  })?.name;
}
