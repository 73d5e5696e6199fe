import type { PostgresClient } from '@prisma/orm-postgres/runtime';
import type { Contract } from './generated/contract/contract.d.js';

export declare const db: PostgresClient<Contract>;
