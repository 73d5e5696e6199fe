'use client';
import type { FormState } from 'orderonce/next/client';
import { useEffect, useRef, type ReactNode } from 'react';

/** A form's result. It takes the focus when the result arrives, since the button may have been removed. */
export function Notice({ form, children }: { form: FormState; children?: ReactNode }): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const wasPending = useRef(false);
  useEffect(() => {
    if (wasPending.current) element.current?.focus();
    wasPending.current = form.status === 'pending';
  }, [form.status]);
  return (
    // Without JavaScript the result is a new page, and `autoFocus` scrolls to this element.
    <div
      ref={element}
      autoFocus={form.status !== 'idle'}
      role="status"
      tabIndex={-1}
      className="notice"
      data-status={form.status}
    >
      {children || form.message}
    </div>
  );
}
