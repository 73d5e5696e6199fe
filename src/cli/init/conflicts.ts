import { existsSync } from 'node:fs';
import { CliError } from '../command';
import { formatPath } from '../project/paths';
import { getSettingItems, type Declaration, type Project } from '../project/project';
import { findMarkerModel, type Part } from '../schema/parts';
import { formatRepairAdvice } from './next-steps';
import { getPartFile } from './plan-models';

/** Throws with every reason why the parts that the schema lacks cannot be added, each with its remedy. */
export function assertNoConflicts(project: Project, parts: Part[]): void {
  const newParts = parts.filter(({ name }) => !findMarkerModel(project, name));
  const conflicts = newParts.flatMap((part) => findPartConflict(project, part) ?? []);
  const schemas = getSettingItems(project.datasource, 'schemas');
  if (newParts.length > 0 && schemas.length > 0 && !schemas.includes(project.namespace)) {
    const file = formatPath(project.datasource.file);
    conflicts.unshift(
      `The tables belong in the schema "${project.namespace}". Add it to schemas in ${file}.`,
    );
  }
  if (conflicts.length === 0) return;
  const advice = newParts.length < parts.length && !project.contract ? [formatRepairAdvice(project)] : [];
  throw new CliError('problem', [...conflicts, 'Nothing was changed.', ...advice].join('\n\n'));
}

function findPartConflict(project: Project, part: Part): string | undefined {
  const nameConflicts = project.declarations.flatMap((block) => findNameConflict(project, part, block) ?? []);
  const lines = [...nameConflicts];
  if (part.name === 'shop' && project.datasource.settings.get('relationMode')?.value === 'prisma') {
    lines.push('The shop needs foreign keys, and relationMode = "prisma" disables them.');
  }
  if (lines.length === 0) {
    const file = getPartFile(project, part);
    if (!file || !existsSync(file)) return undefined;
    return `${formatPath(file)} exists without orderonce's models. Remove or rename it.`;
  }
  if (part.name === 'once') return [...lines, 'Rename your models, and migrate, first.'].join('\n');
  if (nameConflicts.length > 0) {
    const prefix = part.modelNames.includes('ShopOrder') ? 'Store' : 'Shop';
    lines.push(`To add the shop under other names, run: npx orderonce init --prefix ${prefix}`);
  }
  return [...lines, 'To use orderonce without the shop, run: npx orderonce init --only once'].join('\n');
}

function findNameConflict(project: Project, part: Part, block: Declaration): string | undefined {
  const findModelName = (name: string): string | undefined =>
    part.modelNames.find((modelName) => modelName.toLowerCase() === name.toLowerCase());
  const subject = `Your ${block.kind} ${block.name} (${formatPath(block.file)})`;
  // On any database, the models `order` and `Order` would both be `prisma.order`.
  const model = findModelName(block.name);
  if (model) return `${subject} conflicts with orderonce's model ${model}.`;

  const table = findModelName(block.dbName);
  if (!table || (block.schema ?? project.namespace) !== project.namespace) return undefined;
  // PostgreSQL's names are case-sensitive, and its enums share a namespace with tables.
  const isConflict = project.provider === 'postgresql' ? table === block.dbName : block.kind !== 'enum';
  if (!isConflict) return undefined;
  return `${subject} is mapped to "${block.dbName}", which conflicts with orderonce's table ${table}.`;
}
