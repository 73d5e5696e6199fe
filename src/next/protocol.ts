// The contract between the hooks and the server actions. Both the server and the browser load this file.
import type { FormState, FormValues } from '../client/form-state';

export const REQUEST_ID_FIELD = 'requestId';
/** Marks a call from a hook, and holds its `timeoutMs`. Without a request id, the call only queries the scope. */
export const HOOK_FIELD = '$ONCE_HOOK';
/** The form's name, sent when JavaScript is disabled and the page supplied no request id. */
export const NO_SCRIPT_FIELD = '$ONCE_NO_SCRIPT';
/** The name of the `<StartAgain>` button. Its value is `keep` if the field values are to be kept. */
export const START_AGAIN_FIELD = '$ONCE_AGAIN';

/** The result of `formAction`. */
export type FormAction<Value, Refused> = (
  previousState: unknown,
  data: FormData,
) => Promise<FormState<Value, Refused>>;

/** The result of `createAction`. `useOnceAction` supplies `request` as a FormData. */
export type OnceAction<Input, Value, Refused> = (
  input: Input,
  request: { requestId: string } | FormData,
) => Promise<FormState<Value, Refused>>;

/** Either kind of action, as the hooks call it. */
export type AnyAction = FormAction<unknown, unknown>;

/** Groups the application's fields by name, omitting ours and React's. */
export function parseFields<Entry>(entries: Iterable<[string, Entry]>): Record<string, Entry | Entry[]> {
  const entriesByName = new Map<string, Entry[]>();
  for (const [name, entry] of entries) {
    if (name === REQUEST_ID_FIELD || /^\$(ACTION|ONCE)_/.test(name)) continue;
    // Not getOrInsertComputed, which some browsers that Next.js supports lack.
    if (!entriesByName.has(name)) entriesByName.set(name, []);
    entriesByName.get(name)!.push(entry);
  }
  return Object.fromEntries(
    Array.from(entriesByName, ([name, list]) => [
      name,
      list.length > 1 || name.endsWith('[]') ? list : list[0]!,
    ]),
  );
}

/** Returns the string fields. A file cannot be restored to its input. */
export function getFormValues(data: FormData): FormValues {
  return parseFields([...data].filter((field): field is [string, string] => typeof field[1] === 'string'));
}
