import type { FormState } from 'orderonce/next/client';
import { useId, type ComponentProps, type ReactNode } from 'react';

type Props = { form: FormState; name: string; label: string } & Omit<ComponentProps<'input'>, 'form'>;

export function Field({ form, name, label, defaultValue, ...input }: Props): ReactNode {
  const id = useId();
  const error = form.errors[name];
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <input
        {...input}
        id={id}
        name={name}
        defaultValue={form.values[name] ?? defaultValue}
        aria-invalid={error ? true : undefined}
        aria-describedby={error && `${id}-error`}
      />
      {error && <small id={`${id}-error`}>{error}</small>}
    </div>
  );
}
