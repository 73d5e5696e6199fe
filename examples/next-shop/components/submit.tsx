import type { FormState } from 'orderonce/next/client';
import type { ComponentProps, ReactNode } from 'react';

type Props = { form: FormState; pendingLabel: string } & Omit<ComponentProps<'button'>, 'form'>;

/** A submit button that shows the pending state, and is hidden once the form is finished. */
export function Submit({ form, pendingLabel, children, ...button }: Props): ReactNode {
  if (form.status === 'done' || form.status === 'already_done') return null;
  const isPending = form.status === 'pending';
  return (
    <button {...button} aria-busy={isPending}>
      {isPending ? pendingLabel : children}
    </button>
  );
}
