import { existsSync, readFileSync } from 'node:fs';
import { defineConfig } from 'prisma/config';

// demo-server.mjs writes the URL of its embedded database to this file.
const demoUrl = existsSync('.database-url') ? readFileSync('.database-url', 'utf8') : undefined;

export default defineConfig({
  // A directory, so that `orderonce init` can add its schema files to the application's.
  schema: 'prisma',
  migrations: { path: 'prisma/migrations' },
  datasource: { url: process.env.DATABASE_URL || demoUrl },
});
