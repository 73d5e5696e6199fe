import { useCallback, useLayoutEffect, useRef, type ComponentProps, type ReactElement } from 'react';
import { isApplied, type FormState } from '../client/form-state';
import { focusControl, lockForm } from './form-element';
import { NO_SCRIPT_FIELD, REQUEST_ID_FIELD, START_AGAIN_FIELD } from './protocol';
import type { FormBinding } from './use-once-form';

export interface OnceFormProps extends Omit<ComponentProps<'form'>, 'action' | 'method'> {
  /** The result of `useOnceForm`. */
  form: { binding: FormBinding };
  /** Leaves the fields of a finished form enabled. Submitting it again is still a replay. */
  keepOpen?: boolean;
}

/**
 * A `<form>` that sends its request id, with or without JavaScript. Its fields are locked during a submit and
 * after a success. `onSubmit` runs first, and cancels the submit by calling `preventDefault()`.
 */
export function OnceForm({ form: { binding }, keepOpen, children, ...props }: OnceFormProps): ReactElement {
  const { key, requestId = '', cookieName, isPending, idFieldRef } = binding;
  const isClosed = binding.isFinished && !keepOpen;
  /** The name of the focused control at the time that the form element was removed. */
  const focusedNameRef = useRef<string>(undefined);

  useLayoutEffect(() => {
    if (isClosed || isPending) return lockForm(idFieldRef.current!.form!, isClosed ? 'finished' : 'pending');
  });

  // A new `key` replaces the form element, which would move the focus to the document's body.
  const attachIdField = useCallback(
    (idField: HTMLInputElement) => {
      idFieldRef.current = idField;
      // React runs this cleanup before it removes the form from the document.
      return () => {
        const { activeElement } = document;
        if (idField.form?.contains(activeElement))
          focusedNameRef.current = activeElement!.getAttribute('name') ?? '';
        idFieldRef.current = null;
      };
    },
    [idFieldRef],
  );
  useLayoutEffect(() => {
    if (focusedNameRef.current !== undefined) focusControl(idFieldRef.current!.form!, focusedNameRef.current);
    focusedNameRef.current = undefined;
  }, [key, idFieldRef]);

  return (
    <form
      key={key}
      {...props}
      action={binding.action}
      onChange={(event) => {
        props.onChange?.(event);
        binding.handleEdit();
      }}
      onReset={(event) => {
        props.onReset?.(event);
        // The fields are about to take their `defaultValue`, which would otherwise be the edited values.
        if (!event.isDefaultPrevented()) binding.clearValues();
      }}
      onSubmit={(event) => {
        if (isClosed || isPending) return event.preventDefault();
        binding.setSubmitter(event.nativeEvent.submitter);
        props.onSubmit?.(event);
        if (!event.isDefaultPrevented()) void binding.submit();
        event.preventDefault();
      }}
    >
      <input ref={attachIdField} type="hidden" name={REQUEST_ID_FIELD} value={requestId} />
      {cookieName && (
        // A browser that is still loading its scripts must not use the cookie's id, which they cannot read.
        <noscript hidden>
          <input type="hidden" name={NO_SCRIPT_FIELD} value={cookieName} />
        </noscript>
      )}
      {children}
    </form>
  );
}

export interface StartAgainProps extends Omit<
  ComponentProps<'button'>,
  'form' | 'type' | 'name' | 'value' | 'onClick'
> {
  /** The result of `useOnceForm`. */
  form: FormState & { reset: () => void };
}

/** A button for `reset()` that also works without JavaScript. It renders only in a finished form. */
export function StartAgain({ form, ...props }: StartAgainProps): ReactElement | null {
  if (!isApplied(form)) return null;
  return (
    <button
      {...props}
      name={START_AGAIN_FIELD}
      value={form.status === 'already_done' ? 'keep' : ''}
      formNoValidate
      onClick={(event) => {
        event.preventDefault();
        form.reset();
      }}
    />
  );
}
