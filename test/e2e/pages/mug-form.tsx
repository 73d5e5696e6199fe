'use client';
import { OnceForm, useOnceForm } from 'orderonce/next/client';
import { orderMugs } from './mug-actions';

export function MugForm({
  keepOpen,
  ...options
}: {
  requestId?: string;
  cart?: string;
  timeoutMs?: number;
  keepOpen?: boolean;
}) {
  const form = useOnceForm(orderMugs, { name: 'mugs', ...options });
  return (
    <OnceForm
      form={form}
      keepOpen={keepOpen}
      onSubmit={(event) => {
        if (form.values.quantity === '13' && !confirm('Order 13?')) event.preventDefault();
      }}
    >
      <input name="quantity" aria-label="Quantity" defaultValue={form.values.quantity ?? 1} />
      <input name="pin" aria-label="PIN" type="password" />
      <input name="card" aria-label="Card" autoComplete="billing cc-number" />
      <button name="next" value="stay">
        Order
      </button>
      <button name="next" value="leave">
        Order and leave
      </button>
      <button name="next" value="pay">
        Order and pay
      </button>
      <button type="button" onClick={form.reset}>
        Reset
      </button>
      <button type="reset">Clear</button>
      <p role="status" data-status={form.status}>
        {form.message}
      </p>
    </OnceForm>
  );
}
