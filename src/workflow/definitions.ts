// A name does not identify a function. Two modules may use the same one by mistake, a bundler may copy a module,
// and a development server evaluates it again after each edit. None of these can be an error, since they are indistinguishable.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { getProcessSingleton } from '../core/process-wide';
import { callback, exactKey, parseOrThrow, YEAR_MS } from '../core/validation';
import { operationName } from '../idempotency/request';
import type { GetManager } from '../transaction/manager';

/** The key under which a workflow carries its definition. @internal */
export const DEFINITION = Symbol.for('orderonce.workflowDefinition');

const definitionSchema = z.strictObject({
  name: operationName,
  body: callback<(input: unknown, step: unknown) => unknown>(),
  giveUpAfterMs: z
    .int()
    .min(1)
    .max(YEAR_MS)
    .default(23 * 3_600_000),
  resultSchemas: z
    .record(
      exactKey,
      z.custom<z.ZodType>((schema) => 'safeParse' in Object(schema), 'must be a zod schema'),
    )
    .default({}),
});

/** Where `once.workflow` was called. @internal */
export interface DefinitionSite {
  /** The `prisma` option. */
  client: object;
  getManager: GetManager;
  fileName: string | undefined;
}

/** @internal */
export interface Definition extends z.output<typeof definitionSchema>, DefinitionSite {
  sourceHash: string;
  /** True until the synchronous code that created it, such as a module's evaluation, has ended. */
  isNew: boolean;
}

/** For each client, by name and then by `sourceHash`. */
const registries = getProcessSingleton(
  'workflowDefinitions',
  () => new WeakMap<object, Map<string, Map<string, Definition>>>(),
);

const getDefinitionsByHash = ({ client, name }: Definition): Map<string, Definition> =>
  registries.getOrInsertComputed(client, () => new Map()).getOrInsertComputed(name, () => new Map());

/** @internal */
export function createDefinition(options: object, site: DefinitionSite): Definition {
  const parsed = parseOrThrow(definitionSchema, options);
  const sourceHash = hash('sha256', String(parsed.body)).slice(0, 16);
  const definition = { ...parsed, ...site, sourceHash, isNew: true };
  void Promise.resolve().then(() => (definition.isNew = false));
  const definitionsByHash = getDefinitionsByHash(definition);
  for (const earlier of definitionsByHash.values()) {
    const isReloaded =
      process.env.NODE_ENV !== 'production' && earlier.fileName === site.fileName && !earlier.isNew;
    if (isReloaded) definitionsByHash.delete(earlier.sourceHash);
  }
  definitionsByHash.set(sourceHash, definition);
  return definition;
}

/** The definition that began a workflow, if this process has it. Otherwise `current` is assumed to be a later version of it. @internal */
export function findOriginalDefinition(current: Definition, sourceHash: string | null): Definition {
  return sourceHash === current.sourceHash
    ? current
    : (getDefinitionsByHash(current).get(sourceHash!) ?? current);
}
