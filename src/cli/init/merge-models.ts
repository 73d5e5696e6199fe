// Upgrades models that the user has edited or moved, and preserves the user's lines.
import {
  findArgument,
  findAttribute,
  findDefaultArgument,
  getIndexFields,
  parseSchema,
  type Block,
  type Expression,
} from '../../prisma/schema-parser';
import { formatPath } from '../project/paths';
import type { Declaration, Project } from '../project/project';
import { listCreatedTables } from '../schema/ddl';
import type { Part } from '../schema/parts';
import { createInitError } from './file-changes';

/** A change to the text of one file. */
interface ModelEdit {
  file: string;
  /** Such as `added Order.number`. */
  description: string;
  /** `encode` converts a string to the file's encoding and line endings. */
  apply(text: string, encode: (text: string) => string): string;
}

/** One of orderonce's models as this release ships it, and the project's block of that name. */
interface ModelPair {
  shipped: Block;
  declared: Declaration | undefined;
}

const findBlock = (text: string, name: string): Block =>
  parseSchema(text).find((block) => block.name === name)!;

const spliceText = (text: string, start: number, end: number, replacement: string): string =>
  text.slice(0, start) + replacement + text.slice(end);

/** New models are inserted after `marker`. */
export function planModelEdits(project: Project, part: Part, marker: Declaration): ModelEdit[] {
  const pairs = parseSchema(part.models).map((shipped) => ({
    shipped,
    declared: project.declarations.find(({ name }) => name === shipped.name),
  }));
  for (const { sql } of part.migrations.slice(1)) assertNamesAvailable(project, pairs, sql);
  return pairs.flatMap(({ shipped, declared }): ModelEdit[] => {
    if (declared) {
      return [
        ...planPrimaryKey(project, shipped, declared),
        ...planAdditions(part, pairs, shipped, declared),
      ];
    }
    const apply: ModelEdit['apply'] = (text, encode) => {
      const { end } = findBlock(text, marker.name);
      return spliceText(text, end, end, encode(`\n\n${part.models.slice(shipped.start, shipped.end)}`));
    };
    return [{ file: marker.file, description: `added ${shipped.name}`, apply }];
  });
}

/** If the schema lacks anything that a migration adds, it predates it, and any of its names in use is the user's. */
function assertNamesAvailable(project: Project, pairs: ModelPair[], sql: string): void {
  const createdTables = listCreatedTables(sql);
  const listAddedColumns = ({ name: table, fields }: Block): string[] =>
    [...fields.keys()].filter((column) => {
      const clause = `(ALTER TABLE \\S*\\b${table}\\W[^;]*?(ADD|ADD COLUMN|,)|CREATE TABLE \\S*\\b${table}\\W[^;]*?)`;
      return new RegExp(`${clause} \\W${column}\\W [A-Z]`).test(sql);
    });
  const isPending = pairs.some(({ shipped, declared }) =>
    listAddedColumns(shipped).some((column) => !declared?.fields.has(column)),
  );
  if (!isPending) return;
  const foldCase = (name: string): string => (project.provider === 'postgresql' ? name : name.toLowerCase());
  for (const { shipped, declared } of pairs) {
    if (!declared) continue;
    const columns = listAddedColumns(shipped);
    const remedy = `(${formatPath(declared.file)}) has a name that orderonce now uses. Rename it, and migrate, first.`;
    if (createdTables.includes(shipped.name)) {
      if (columns.every((column) => declared.fields.has(column))) continue;
      throw createInitError(`Your ${declared.kind} ${declared.name} ${remedy}`);
    }
    const field = declared.fields
      .values()
      .find(({ name, dbName }) =>
        columns.some((column) => column === name || foldCase(column) === foldCase(dbName)),
      );
    if (field) throw createInitError(`Your field ${declared.name}.${field.name} ${remedy}`);
  }
}

function planAdditions(part: Part, pairs: ModelPair[], shipped: Block, declared: Declaration): ModelEdit[] {
  // The user may have renamed a relation to an existing model, so only a relation to a new model is added.
  const fields = [...shipped.fields.values()].filter(
    ({ name, type }) =>
      !declared.fields.has(name) && !pairs.find((pair) => pair.shipped.name === type)?.declared,
  );
  // The user may have removed an index of the first migration. `migrate deploy` is about to create the others.
  const indexes = shipped.attributes.filter((attribute) => {
    const name = getIndexName(shipped, attribute);
    const isDeclared = declared.attributes.some((other) => getIndexName(declared, other) === name);
    return name && !isDeclared && part.migrations.slice(1).some(({ sql }) => sql.includes(name));
  });
  if (fields.length + indexes.length === 0) return [];

  const paragraphs = [
    fields.map(({ start, end }) => `  ${part.models.slice(start, end)}\n`),
    indexes.map(({ start, end }) => `  @@${part.models.slice(start, end)}\n`),
  ].flatMap((lines) => (lines.length > 0 ? `\n${lines.join('')}` : []));
  const names = [
    ...fields.map(({ name }) => `${shipped.name}.${name}`),
    ...indexes.map((index) => getIndexName(shipped, index)),
  ];
  const apply: ModelEdit['apply'] = (text, encode) => {
    const closingBrace = findBlock(text, declared.name).end - 1;
    return spliceText(text, closingBrace, closingBrace, encode(paragraphs.join('')));
  };
  return [{ file: declared.file, description: `added ${names.join(', ')}`, apply }];
}

/** Prisma's default name for an `@@index`, or `undefined` for another attribute. */
const getIndexName = (model: Block, attribute: Expression): string | undefined =>
  attribute.value === 'index' ? `${model.name}_${getIndexFields(attribute).join('_')}_idx` : undefined;

/** Replaces the fields of `@@id` if the primary key has gained a column. */
function planPrimaryKey(project: Project, shipped: Block, declared: Declaration): ModelEdit[] {
  const columns = getIndexFields(findAttribute(shipped, 'id'));
  if (columns.every((column) => declared.fields.has(column))) return [];
  const key = `[${columns.join(', ')}]`;
  // The migration cannot replace a primary key that a foreign key references.
  const dependent = project.declarations.find(({ fields }) =>
    fields.values().some((field) => {
      const references = findArgument(findAttribute(field, 'relation'), 'references');
      return field.type === declared.name && (references?.items.length ?? 0) > 1;
    }),
  );
  if (dependent) {
    throw createInitError(
      `Your model ${dependent.name} (${formatPath(dependent.file)}) references the primary key of ${declared.name}, ` +
        `which becomes ${key}. Remove the relation but not its columns, and migrate, first. After the upgrade, ` +
        'add a column for `key`, fill it from the SKU, and restore the relation on all three columns.',
    );
  }
  const apply: ModelEdit['apply'] = (text) => {
    const list = findDefaultArgument(findAttribute(findBlock(text, declared.name), 'id'), 'fields');
    return list ? spliceText(text, list.start, list.end, key) : text;
  };
  return [{ file: declared.file, description: `changed the primary key of ${declared.name}`, apply }];
}
