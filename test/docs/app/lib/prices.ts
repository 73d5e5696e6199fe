import type { TransactionClient } from 'orderonce';
import type { PrismaClient } from '@/generated/prisma/client';

/** Reads the prices of `lines` from the application's tables. */
export declare function calculateTotal(
  tx: TransactionClient<PrismaClient>,
  lines: { id: number; quantity: number }[],
): Promise<{ amountMinor: number; currency: string }>;
