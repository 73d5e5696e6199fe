// A fake payment provider. As with a real one, a call commits independently, and takes effect once for each key.
import { backend } from './shop';

interface Transfer {
  orderId: string;
  amountMinor: number;
}

export const CARDS = ['approved', 'declined'] as const;

async function recordPayment(kind: 'charge' | 'refund', transfer: Transfer, key: string): Promise<void> {
  await backend().prisma.payment.createMany({ data: { ...transfer, kind, key }, skipDuplicates: true });
}

/** Returns whether the card was charged. */
export async function charge(
  card: (typeof CARDS)[number],
  transfer: Transfer,
  key: string,
): Promise<boolean> {
  if (card === 'declined') return false;
  await recordPayment('charge', transfer, key);
  return true;
}

export const refund = (transfer: Transfer, key: string): Promise<void> =>
  recordPayment('refund', transfer, key);
