import type { Order } from 'orderonce';

const moneyFormat = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });
const timeFormat = new Intl.DateTimeFormat('en-GB', {
  dateStyle: 'medium',
  timeStyle: 'short',
  timeZone: 'UTC',
});

export const formatMoney = (amountMinor: number): string => moneyFormat.format(amountMinor / 100);
export const formatTime = (iso: string): string => `${timeFormat.format(new Date(iso))} UTC`;

const STATUS_LABELS = {
  pending: 'Being paid',
  placed: 'To ship',
  fulfilled: 'Shipped',
  cancelled: 'Cancelled',
};

export function formatStatus({ status, lines }: Order): string {
  if (!lines.some((line) => line.returned > 0)) return STATUS_LABELS[status];
  return lines.every((line) => line.returned === line.fulfilled) ? 'Returned' : 'Partly returned';
}
