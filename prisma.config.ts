import { existsSync } from 'node:fs';
import { defineConfig } from 'prisma/config';

if (existsSync('.env')) process.loadEnvFile();

const url = process.env.DATABASE_URL || 'postgresql://localhost/orderonce';
const provider = /^(mysql|sqlserver):/.exec(url)?.[1] ?? 'postgresql';

export default defineConfig({
  schema: `prisma/${provider}`,
  migrations: { path: `prisma/${provider}/migrations` },
  datasource: { url },
});
