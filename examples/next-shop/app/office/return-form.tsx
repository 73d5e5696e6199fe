'use client';
import type { Order } from 'orderonce';
import { OnceForm, StartAgain, useOnceForm } from 'orderonce/next/client';
import { useState, type ReactNode } from 'react';
import { returnItems } from '@/app/actions';
import { Field } from '@/components/field';
import { Notice } from '@/components/notice';
import { Submit } from '@/components/submit';
import { formatMoney } from '@/lib/format';

export function ReturnForm({ order }: { order: Order }): ReactNode {
  const returnableLines = order.lines.filter((line) => line.fulfilled > line.returned);
  const hasReturnable = returnableLines.length > 0;
  const form = useOnceForm(returnItems, { name: `return:${order.id}`, obsolete: !hasReturnable });
  const [isExpanded, setIsExpanded] = useState(false);
  if (!hasReturnable && form.status === 'idle') return null;

  let message: string | undefined;
  if (form.status === 'done') message = `Returned. ${formatMoney(form.value.refundMinor)} was refunded.`;
  else if (form.status === 'refused' && form.error.code === 'exceeds_returnable')
    message = 'That is more than can still be returned. Nothing was refunded.';

  const isFinished = form.status === 'done' || form.status === 'already_done';
  return (
    <details
      open={isExpanded || form.status !== 'idle'}
      onToggle={({ currentTarget }) => setIsExpanded(currentTarget.open)}
    >
      <summary>Return items</summary>
      <OnceForm form={form}>
        <input type="hidden" name="orderId" value={order.id} />
        {!isFinished &&
          returnableLines.map(({ sku, name, fulfilled, returned }) => (
            <Field
              key={sku}
              form={form}
              name={sku}
              label={`${name} (up to ${fulfilled - returned})`}
              inputMode="numeric"
              defaultValue={0}
            />
          ))}
        {hasReturnable && (
          <Submit form={form} pendingLabel="Refunding…" className="quiet">
            Return and refund
          </Submit>
        )}
        <Notice form={form}>{message}</Notice>
        {hasReturnable && (
          <StartAgain form={form} className="quiet">
            Return more
          </StartAgain>
        )}
      </OnceForm>
    </details>
  );
}
