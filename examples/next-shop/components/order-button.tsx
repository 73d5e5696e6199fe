'use client';
import type { Order } from 'orderonce';
import { OnceForm, useOnceForm, type FormAction } from 'orderonce/next/client';
import type { ReactNode } from 'react';
import { cancelOrder, shipOrder } from '@/app/actions';
import { formatMoney, formatStatus } from '@/lib/format';
import { Notice } from './notice';
import { Submit } from './submit';

interface ButtonConfig {
  action: FormAction<object, { code: string }>;
  label: string;
  pendingLabel: string;
  doneMessage: string;
}

const BUTTONS = {
  cancel: {
    action: cancelOrder,
    label: 'Cancel order',
    pendingLabel: 'Cancelling…',
    doneMessage: 'Cancelled.',
  },
  ship: { action: shipOrder, label: 'Ship order', pendingLabel: 'Shipping…', doneMessage: 'Shipped.' },
} satisfies Record<string, ButtonConfig>;

export function OrderButton({ kind, order }: { kind: keyof typeof BUTTONS; order: Order }): ReactNode {
  const { action, label, pendingLabel, doneMessage }: ButtonConfig = BUTTONS[kind];
  const isOpen = order.status === 'placed';
  // An order is shipped or cancelled once, so its id can identify the request.
  const name = `${kind}:${order.id}`;
  const form = useOnceForm(action, { name, requestId: name, obsolete: !isOpen });
  const hasReturns = order.lines.some((line) => line.returned > 0);
  if (!isOpen && (form.status === 'idle' || (form.status === 'done' && hasReturns))) return null;

  let message: string | undefined;
  // Requests are scoped to their user, so a replay is this user's own action too.
  if (form.status === 'done')
    message =
      'refundMinor' in form.value
        ? `${doneMessage} ${formatMoney(Number(form.value.refundMinor))} was refunded.`
        : doneMessage;
  else if (form.status === 'refused' && form.error.code === 'nothing_open')
    message = `This order had already been ${formatStatus(order).toLowerCase()}. Nothing was changed.`;

  return (
    <OnceForm form={form}>
      <input type="hidden" name="orderId" value={order.id} />
      {isOpen && (
        <Submit form={form} pendingLabel={pendingLabel} className="quiet">
          {label}
        </Submit>
      )}
      <Notice form={form}>{message}</Notice>
    </OnceForm>
  );
}
