import { join } from 'node:path';
import { OrderOnceError } from '../core/errors';
import { readUrl } from '../dialects/url';
import { startEmbeddedDatabase } from './embedded-database';
import { createServerDatabase } from './server-database';

export interface TestDatabaseOptions {
  /**
   * A PostgreSQL, MySQL or MariaDB server on which to create a temporary database. Its user must be allowed to.
   * Default: the embedded database, which runs one transaction at a time.
   */
  serverUrl?: string;
  /** A Prisma migrations directory, or `false` for an empty database. Default: orderonce's own migrations. */
  migrations?: string | false;
  /** Embedded only: keeps the data in this directory, for one process at a time. Default: in memory. */
  dataDir?: string;
  /** Embedded only. Default: a free port. */
  port?: number;
  /** `true` lets the embedded database serialize overlapping transactions without a warning or an error. */
  allowOverlap?: boolean;
}

export interface TestDatabase extends AsyncDisposable {
  readonly url: string;
  /**
   * Drops the database on a server, or stops the embedded one. Rejects if two of the application's transactions
   * overlapped on the embedded database, unless `allowOverlap` is set.
   */
  stop(): Promise<void>;
}

/**
 * Starts a migrated database for tests: a temporary one on `serverUrl`, or else an embedded PostgreSQL, which needs
 * the package `@electric-sql/pglite`. A race condition can be tested only on a server.
 *
 * @example
 * await using database = await startTestDatabase({ serverUrl: process.env.TEST_DATABASE_URL });
 */
export async function startTestDatabase(options: TestDatabaseOptions = {}): Promise<TestDatabase> {
  validateOptions(options);
  const { serverUrl, dataDir, port = 0, allowOverlap = false } = options;
  const provider = serverUrl === undefined ? 'postgresql' : readUrl(serverUrl).provider;
  const { migrations = join(__dirname, '../../prisma', provider, 'migrations') } = options;
  const database =
    serverUrl === undefined
      ? await startEmbeddedDatabase({ migrations, dataDir, port, allowOverlap })
      : await createServerDatabase(serverUrl, migrations);
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> => (stopped ??= database.stop());
  return { url: database.url, stop, [Symbol.asyncDispose]: stop };
}

function validateOptions({ serverUrl, dataDir, port }: TestDatabaseOptions): void {
  if (serverUrl === undefined) return;
  if (!/^\W*(postgres(ql)?|mysql|mariadb):\/\//i.test(serverUrl)) {
    throw new OrderOnceError(
      'invalid_input',
      'serverUrl must start with postgresql:// or mysql://. Omit it to use the embedded database.',
    );
  }
  if (dataDir !== undefined || port !== undefined) {
    throw new OrderOnceError(
      'invalid_input',
      'dataDir and port apply only to the embedded database. Omit them, or omit serverUrl.',
    );
  }
}
