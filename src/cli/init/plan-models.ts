import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseSchema } from '../../prisma/schema-parser';
import { getSettingItems, type Project } from '../project/project';
import { findMarkerModel, type Part } from '../schema/parts';
import { collectContents, type FileChange } from './file-changes';
import { planModelEdits } from './merge-models';

// Users' schemas contain these two strings, so they must not change.
const formatHeader = (unit: string, hash: string): string =>
  `// orderonce init replaces this ${unit} only while it is unedited: ${hash}`;
const SECTION_FOOTER = "// The end of orderonce's section.";

/** From a header to the section's footer, the next header or the end of the file. */
const MANAGED_REGION = new RegExp(
  `${formatHeader('(?<unit>file|section)', '(?<hash>\\w+)')}(?<models>[^]*?)(?:${SECTION_FOOTER}|(?=// orderonce init )|$)`,
  'g',
);

/** Ignores white space, so that neither CRLF nor `prisma format` counts as an edit. */
const hashModels = (text: string): string =>
  createHash('sha256').update(text.replace(/\s/g, '')).digest('hex').slice(0, 16);

// Files are edited as Latin-1 strings, one character per byte, which preserves the user's bytes in any encoding.
const toByteString = (content: string | Buffer): string => Buffer.from(content).toString('latin1');
const toBuffer = (byteString: string): Buffer => Buffer.from(byteString, 'latin1');

/** Returns a function that converts a string to a byte string with the line endings of `fileText`. */
const createEncoder =
  (fileText: string) =>
  (text: string): string =>
    toByteString(text).replaceAll('\n', fileText.includes('\r\n') ? '\r\n' : '\n');

/** The part's file in a schema directory. A single-file schema gets a section at its end instead. */
export function getPartFile(project: Project, part: Part): string | undefined {
  if (!statSync(project.schemaPath).isDirectory()) return undefined;
  return join(dirname(project.datasource.file), `orderonce-${part.name}.prisma`);
}

export function planModels(project: Project, parts: Part[]): FileChange[] {
  const changes: FileChange[] = [];
  const readFile = (path: string): string =>
    toByteString(collectContents(changes).get(path) ?? readFileSync(path));
  for (const part of parts) changes.push(...planPart(project, addSchemaAttributes(project, part), readFile));
  return changes;
}

/** If the datasource lists `schemas`, Prisma requires `@@schema` on every model. */
function addSchemaAttributes(project: Project, part: Part): Part {
  if (getSettingItems(project.datasource, 'schemas').length === 0) return part;
  return {
    ...part,
    models: part.models.replace(/^\}/gm, () => `  @@schema(${JSON.stringify(project.namespace)})\n}`),
  };
}

function planPart(project: Project, part: Part, readFile: (path: string) => string): FileChange[] {
  const shippedHash = hashModels(part.models);
  const fileText = `${formatHeader('file', shippedHash)}\n${part.models}`;
  const sectionText = `${formatHeader('section', shippedHash)}\n${part.models}\n${SECTION_FOOTER}`;

  const marker = findMarkerModel(project, part.name);
  const partFile = getPartFile(project, part);
  if (!marker && partFile) return [{ action: 'added', path: partFile, content: fileText }];

  const path = marker?.file ?? project.schemaPath;
  const text = readFile(path);
  const encode = createEncoder(text);
  if (!marker) {
    const content = toBuffer(text + encode(`${text.endsWith('\n') ? '' : '\n'}\n${sectionText}\n`));
    return [{ action: 'updated', path, content, note: `added ${part.modelNames.join(', ')}` }];
  }

  const region = text
    .matchAll(MANAGED_REGION)
    .find(([regionText]) => parseSchema(regionText).some(({ name }) => name === marker.name));
  const { unit, hash: headerHash, models = '' } = region?.groups ?? {};
  const currentHash = hashModels(toBuffer(models).toString());
  if (currentHash === shippedHash) return [{ action: 'unchanged', path }];

  // Also for an unedited region, because it checks the new names against the user's own models.
  const edits = planModelEdits(project, part, marker);
  if (region && currentHash === headerHash) {
    const replacement = encode(unit === 'file' ? fileText : sectionText);
    const content = toBuffer(
      text.slice(0, region.index) + replacement + text.slice(region.index + region[0].length),
    );
    return [{ action: 'updated', path, content }];
  }
  if (edits.length === 0) return [{ action: 'kept', path, note: region ? 'edited' : 'yours' }];
  return Array.from(
    Map.groupBy(edits, ({ file }) => file),
    ([file, fileEdits]): FileChange => {
      const merged = fileEdits.reduce(
        (current, edit) => edit.apply(current, createEncoder(current)),
        readFile(file),
      );
      const note = `kept your edits, and ${fileEdits.map(({ description }) => description).join(', ')}`;
      return { action: 'updated', path: file, content: toBuffer(merged), note };
    },
  );
}
