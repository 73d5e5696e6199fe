import type { Shop } from 'orderonce';
import type { PrismaClient } from '@/generated/prisma/client';

export declare const prisma: PrismaClient;
export declare const shop: Shop<PrismaClient>;
