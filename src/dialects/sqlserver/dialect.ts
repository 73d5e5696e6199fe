import { Dialect, type Session, type SessionContext } from '../../store/dialect';
import { SqlServerSession } from './session';

/** SQL Server's rows go through the Prisma Client API. */
export class SqlServerDialect extends Dialect {
  // Prisma refuses SNAPSHOT, and any level given at BEGIN stays on the connection when it returns to the pool.
  readonly snapshotIsolation = undefined;

  private readonly server = { schema: 'dbo' };

  supportsSqlStore(): boolean {
    return false;
  }

  openSession(context: SessionContext): Session {
    return new SqlServerSession(context, this.clock, this.server);
  }
}
