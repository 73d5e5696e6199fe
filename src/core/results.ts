/** A negative result, which is returned and not thrown. Details are beside `code` and `message`. */
export interface Refusal<Code extends string = string> {
  code: Code;
  message: string;
}

/** The result of a request. A replay is identical except for `replayed`. */
export type Outcome<Value, Refused> = { requestId: string; replayed: boolean } & Verdict<Value, Refused>;

export type AnyOutcome = Outcome<unknown, Refusal>;

export type Verdict<Value, Refused> = { ok: true; value: Value } | { ok: false; error: Refused };

export interface InvalidInput extends Refusal<'invalid_input'> {
  issues: { path: (string | number)[]; message: string }[];
}

/** The refusals that any request may get. None of them stores anything new. */
export type RequestRefusal =
  | InvalidInput
  /** The id was used with other input. `applied`: whether that first request took effect, or is an `unfinished` workflow. */
  | (Refusal<'request_mismatch'> & { applied: boolean; unfinished?: true })
  /** The request completed, and its result has been pruned. */
  | (Refusal<'request_expired'> & { applied: boolean })
  | Refusal<'request_abandoned'>;

export function refuse<const Code extends string, Details extends object = object>(
  code: Code,
  message: string,
  details?: Details,
): { ok: false; error: Refusal<Code> & Details } {
  return { ok: false, error: { code, message, ...(details as Details) } };
}

/** Joins the first five names for a message. The refusal's details list all of them. */
export function formatList(names: string[]): string {
  return names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '');
}
