import { toContractCheckName } from '../../dialects/postgresql/check-names';
import { parseSchema } from '../../prisma/schema-parser';
import { parseTableDdl } from '../schema/ddl';
import type { Part } from '../schema/parts';

/**
 * Converts a part's Prisma 7 models to Prisma 8's schema language, which can also declare the migrations' CHECK
 * constraints. Indexes and foreign keys keep the migrations' names, so one contract fits tables made by either.
 */
export function toContractPart(part: Part): Part {
  const tables = parseTableDdl('postgresql', part.migrations);
  const models = parseSchema(part.models).reduceRight((text, { name, start, end }) => {
    const { constraints } = tables.find((table) => table.name === name)!;
    return text.slice(0, start) + convertModel(name, text.slice(start, end), constraints) + text.slice(end);
  }, part.models);
  return { ...part, models };
}

function convertModel(table: string, model: string, constraints: Map<string, string>): string {
  const formatName = (columns: string, suffix: string): string =>
    `map: "${table}_${columns.replaceAll(', ', '_')}_${suffix}"`;
  const attributes: string[] = [];
  const converted = model
    .replace(/^( +\w+ +)String(\??)(.*?) +@db\.Uuid$/gm, '$1Uuid$2  $3')
    .replace(/^( +\w+ +)DateTime\b/gm, '$1DateTime(storage: timestamp)')
    .replace(/@@index\(\[(.*)\]\)/g, (_, columns) => `@@index([${columns}], ${formatName(columns, 'idx')})`)
    // Prisma 8 would add an index for each foreign key.
    .replace(
      /@relation\((fields: \[(.*?)\].*)\)/g,
      (_, options, columns) => `@relation(${options}, ${formatName(columns, 'fkey')}, index: false)`,
    )
    // Prisma 8's `@unique` is a constraint, and Prisma 7's an index.
    .replace(/^( +(\w+) .*?) +@unique/gm, (_, field, column) => {
      attributes.push(`@@index([${column}], unique: true, ${formatName(column, 'key')})`);
      return field;
    });
  for (const [name, statement] of constraints) {
    const expression = /\bCHECK \(([^]*)\)/.exec(statement)?.[1]?.replace(/\s+/g, ' ');
    if (expression)
      attributes.push(`@@check(expression: sql\`${expression}\`, name: "${toContractCheckName(name)}")`);
  }
  const lines = attributes.map((attribute) => `  ${attribute}\n`).join('');
  return converted.replace(/ +$/gm, '').replace(/\}$/, () => `${lines}}`);
}
