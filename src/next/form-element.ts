// The DOM operations of `<OnceForm>`.
import type { FormValues } from '../client/form-state';
import { getFormValues, START_AGAIN_FIELD } from './protocol';

const SECRET_FIELDS = '[type=password], [autocomplete*=password], [autocomplete*=cc-], [autocomplete=off]';
/** Not a disabled <fieldset>, which would also disable the buttons that start a new request. */
const LOCKABLE_CONTROLS = `:enabled:not(fieldset, [type=hidden], [type=button], [type=reset], [name="${START_AGAIN_FIELD}"])`;
const SUBMIT_BUTTONS = 'button, [type=submit], [type=image]';
/** The controls on which `readonly` has an effect. Unlike `disabled`, it keeps the focus. */
const TEXT_FIELDS =
  'textarea, input:not([type=checkbox], [type=radio], [type=file], [type=range], [type=color])';

// Not querySelectorAll, which misses controls that are associated by their `form` attribute.
const findControls = (form: HTMLFormElement, selector: string): HTMLInputElement[] =>
  [...form.elements].filter((control) => control.matches(selector)) as HTMLInputElement[];

export function readFormData(form: HTMLFormElement, submitter: HTMLElement | null): FormData {
  // An asynchronous `onSubmit` may have removed or disabled the button since it was clicked.
  const button = submitter as HTMLButtonElement | null;
  if (!button || (button.form === form && !button.disabled)) return new FormData(form, button);
  const data = new FormData(form);
  if (button.name) data.append(button.name, button.value);
  return data;
}

/** Returns the values that may be saved in session storage. */
export function readNonSecretValues(form: HTMLFormElement, data = new FormData(form)): FormValues {
  const values = getFormValues(data);
  for (const field of findControls(form, SECRET_FIELDS)) delete values[field.name];
  return values;
}

/** Returns the fields that differ from their default values. A cleared checkbox is undefined. */
export function readDirtyValues(form: HTMLFormElement): FormValues {
  const pristineForm = form.cloneNode(true) as HTMLFormElement;
  // A field named "reset" shadows the method.
  HTMLFormElement.prototype.reset.call(pristineForm);
  const [values, defaults] = [readNonSecretValues(form), readNonSecretValues(pristineForm)];
  return Object.fromEntries(
    Object.keys({ ...values, ...defaults })
      .filter((name) => JSON.stringify(values[name]) !== JSON.stringify(defaults[name]))
      .map((name) => [name, values[name]]),
  );
}

/** Prevents edits, and for a finished form also submits. Returns a function that unlocks the form. */
export function lockForm(form: HTMLFormElement, reason: 'pending' | 'finished'): () => void {
  const locks = findControls(form, LOCKABLE_CONTROLS)
    .filter((control) => reason === 'finished' || !control.matches(SUBMIT_BUTTONS))
    .map((control) => ({
      control,
      attribute: reason === 'pending' && control.matches(TEXT_FIELDS) ? 'readonly' : 'disabled',
    }))
    .filter(({ control, attribute }) => !control.hasAttribute(attribute));
  for (const { control, attribute } of locks) control.setAttribute(attribute, '');
  return () => locks.forEach(({ control, attribute }) => control.removeAttribute(attribute));
}

/** Focuses the control named `name`, or else the first one. */
export function focusControl(form: HTMLFormElement, name: string): void {
  const controls = findControls(form, ':enabled:not(fieldset, [type=hidden])');
  ((name && controls.find((control) => control.name === name)) || controls[0])?.focus();
}
