import { useActionState, useEffect, useRef, type RefObject } from 'react';
import { createFormState, isApplied, type FormState } from '../client/form-state';
import { getFormState, isFinished } from '../client/state-machine';
import { readDirtyValues, readFormData, readNonSecretValues } from './form-element';
import type { FormAction } from './protocol';
import { useActionSession, type OnceFormOptions } from './use-action-session';

/** The part of the hook's result that `<OnceForm>` uses. */
export interface FormBinding {
  /** Changes when the fields must be set to their `defaultValue` again. */
  key: string;
  requestId: string | undefined;
  /** The form's name, unless the page supplies the id. */
  cookieName: string | undefined;
  isPending: boolean;
  isFinished: boolean;
  /** The hidden input of the request id, through which the hook reaches the form element. */
  idFieldRef: RefObject<HTMLInputElement | null>;
  action: (data: FormData) => void;
  handleEdit: () => void;
  clearValues: () => void;
  setSubmitter: (submitter: HTMLElement | null) => void;
  submit: () => Promise<FormState>;
}

export type OnceFormState<Value, Refused> = FormState<Value, Refused> & {
  /** Submits the fields. Call it from an `onSubmit` that has prevented the default, as react-hook-form's does. */
  submit: () => Promise<FormState<Value, Refused>>;
  /** Starts a new request. It clears the fields, except after `already_done`, whose values were not applied. */
  reset: () => void;
  binding: FormBinding;
};

const IDLE_STATE = createFormState({ status: 'idle' });

/**
 * Keeps a form's request id and values until its outcome is known. Pass the result to `<OnceForm>`.
 *
 * @example
 * const form = useOnceForm(checkout, { name: 'checkout' });
 * return <OnceForm form={form}>...</OnceForm>;
 */
export function useOnceForm<Value, Refused>(
  action: FormAction<Value, Refused>,
  options: OnceFormOptions,
): OnceFormState<Value, Refused> {
  // Only a submit without JavaScript uses this. React cannot server-render a form for a wrapped action,
  // and with an unwrapped one a network error would reach the error boundary.
  const [postedState, postAction] = useActionState<FormState, FormData>(action, IDLE_STATE);
  const session = useActionSession(
    'useOnceForm',
    action,
    options,
    postedState.status === 'idle' ? undefined : postedState,
  );
  const idFieldRef = useRef<HTMLInputElement>(null);
  const submitterRef = useRef<HTMLElement>(null);

  function handleEdit(): void {
    const form = idFieldRef.current?.form;
    if (form) session.edit(readNonSecretValues(form));
  }

  // Typing before hydration, and the browser's restoring of fields after Back, fire no React event.
  useEffect(() => {
    function detectEdit({ persisted }: { persisted: boolean }): void {
      const form = idFieldRef.current?.form;
      if (!form || persisted) return;
      const dirtyValues = readDirtyValues(form);
      if (Object.keys(dirtyValues).length > 0) session.edit(readNonSecretValues(form), dirtyValues);
    }
    detectEdit({ persisted: false });
    addEventListener('pageshow', detectEdit);
    return () => removeEventListener('pageshow', detectEdit);
    // oxlint-disable-next-line react-hooks/exhaustive-deps
  }, []);

  const { request } = session;
  const state = request ? getFormState(request) : { ...postedState };
  if (request?.result === postedState && Object.keys(request.values).length === 0)
    state.values = postedState.values;

  async function submit(): Promise<FormState> {
    const form = idFieldRef.current?.form;
    if (!form) throw new TypeError('submit() needs a mounted <OnceForm form={form}>.');
    const data = readFormData(form, submitterRef.current);
    submitterRef.current = null;
    return session.submit({ data, values: readNonSecretValues(form, data) });
  }

  const binding: FormBinding = {
    key: `${options.name} ${session.refillCount}`,
    requestId: state.requestId ?? options.requestId,
    cookieName: options.requestId ? undefined : options.name,
    isPending: state.status === 'pending',
    isFinished: request ? isFinished(request) : isApplied(postedState),
    idFieldRef,
    action: postAction,
    handleEdit,
    clearValues: () => session.edit({}),
    setSubmitter: (submitter) => void (submitterRef.current = submitter),
    submit,
  };
  return { ...state, submit, reset: session.reset, binding } as OnceFormState<Value, Refused>;
}
