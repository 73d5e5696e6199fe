import { refuseInput } from '../core/validation';
import type { InvalidInput, Verdict } from '../core/results';

const MAX_ISSUES = 100;

interface SchemaIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type SchemaResult<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly SchemaIssue[] };

/** The application's zod schema, typed as a Standard Schema so that its zod version can differ from ours. */
export interface Schema<Output, Input = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => SchemaResult<Output> | Promise<SchemaResult<Output>>;
    readonly types?: { readonly input: Input } | undefined;
  };
}

/** Validates a client's input. A failure has the same shape as a command's `invalid_input` refusal. */
export async function validateInput<Output>(
  schema: Schema<Output>,
  input: unknown,
): Promise<Verdict<Output, InvalidInput>> {
  const result = await schema['~standard'].validate(input);
  if (!result.issues) return { ok: true, value: result.value };
  const issues = result.issues.slice(0, MAX_ISSUES).map(({ path = [], message }) => ({
    path: path.map((segment) => (typeof segment === 'object' ? segment.key : segment) as string | number),
    message,
  }));
  return refuseInput(issues);
}
