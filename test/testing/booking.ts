import type { PrismaClient } from '../support/create-client';
import { provider } from '../support/environment';

export const BOOKING_TABLE = `CREATE TABLE ${provider === 'mysql' ? 'Booking' : '"Booking"'} (id SERIAL PRIMARY KEY, status TEXT NOT NULL)`;

/** Has a race condition: two concurrent transactions can both count no booking. */
export async function bookLastSeat(tx: Pick<PrismaClient, 'booking'>, afterRead?: unknown): Promise<null> {
  const count = await tx.booking.count();
  if (typeof afterRead === 'function') await afterRead();
  if (count === 0) await tx.booking.createMany({ data: [{ status: 'booked' }] });
  return null;
}
