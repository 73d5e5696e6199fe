import { getProvider } from './create-database';

/** The server that tests create their databases on. Without one they run embedded. */
export const serverUrl: string | undefined = process.env.TEST_DATABASE_URL || undefined;
export const embedded: boolean = serverUrl === undefined;
export const provider = getProvider(serverUrl);
export const schema: string | undefined = (provider === 'postgresql' && process.env.TEST_SCHEMA) || undefined;
/** Clients are those of Prisma 6, with its Rust engine and no adapter. */
export const prisma6: boolean = process.env.TEST_PRISMA === '6';
/** The clients under test are those of Prisma 8. */
export const prisma8: boolean = process.env.TEST_PRISMA === '8';
export const store = (process.env.TEST_STORE || undefined) as 'tuned' | 'portable' | undefined;
