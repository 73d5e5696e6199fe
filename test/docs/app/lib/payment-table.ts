import type { TransactionClient } from 'orderonce';
import type { PrismaClient } from '@/generated/prisma/client';

type Tx = TransactionClient<PrismaClient>;

/** Stores which payment paid an order, in a table of the application's. */
export declare function savePayment(tx: Tx, orderId: string, paymentId: string): Promise<void>;
export declare function getPaymentId(tx: Tx, orderId: string): Promise<string | null>;
