import type { ReactNode } from 'react';
import { formatMoney, formatStatus, formatTime } from '@/lib/format';
import type { ListedOrder } from '@/lib/orders';

export function OrderCard({ order, children }: { order: ListedOrder; children: ReactNode }): ReactNode {
  const { number, status, customer, delivery, placedAt, lines, totalMinor, payments } = order;
  const sumPayments = (kind: string): number =>
    payments.reduce((sum, payment) => sum + (payment.kind === kind ? payment.amountMinor : 0), 0);
  // This shop has no adjustments, so a unit is refunded at its price.
  const refundDueMinor = lines.reduce(
    (sum, line) => sum + (line.returned + line.cancelled - line.cancelledWhileHeld) * line.unitPriceMinor,
    0,
  );
  const amounts = {
    Charged: sumPayments('charge'),
    Refunded: sumPayments('refund'),
    'Refund owed': Math.min(refundDueMinor, sumPayments('charge')) - sumPayments('refund'),
  };

  return (
    <article className="card" aria-label={`Order ${number}`}>
      <p className="spread wrap">
        <strong className="nowrap">{number}</strong>
        <span className={`tag ${status}`}>{delivery?.isCardDeclined ? 'Declined' : formatStatus(order)}</span>
      </p>
      <p className="muted user-text">
        {formatTime(placedAt)} · <bdi>{customer.name}</bdi>
        {delivery && ', '}
        <bdi>{delivery?.address}</bdi>
      </p>
      <ul>
        {lines.map(({ sku, name, quantity, returned, unitPriceMinor }) => (
          <li key={sku} className="spread">
            <span>
              {quantity} × {name}{' '}
              {returned > 0 && <span className="muted nowrap">({returned} returned)</span>}
            </span>
            <span>{formatMoney(quantity * unitPriceMinor)}</span>
          </li>
        ))}
        <li className="spread total">
          Total <span>{formatMoney(totalMinor)}</span>
        </li>
        {Object.entries(amounts)
          .filter(([, amountMinor]) => amountMinor > 0)
          .map(([label, amountMinor]) => (
            <li key={label} className="spread muted">
              {label} <span>{formatMoney(amountMinor)}</span>
            </li>
          ))}
      </ul>
      {delivery?.isCardDeclined && <p className="muted">The card was declined, and nothing was charged.</p>}
      {children}
    </article>
  );
}
