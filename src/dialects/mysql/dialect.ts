import { Dialect, type Session, type SessionContext } from '../../store/dialect';
import { DemotionDetector } from '../demotion';
import { MysqlSession, type ServerState } from './session';

/** MySQL and MariaDB. */
export class MysqlDialect extends Dialect {
  readonly snapshotIsolation = 'RepeatableRead';
  // The driver's pool reports a wrong password only when its own ten-second timeout expires.
  override readonly startTimeoutRatio = 0.4;

  private readonly server: ServerState = {
    demotion: new DemotionDetector(),
    isGalera: false,
    standaloneRun: undefined,
  };

  /** A write needs session timeouts, and on a Galera node a read must first wait for the other nodes' commits. */
  override supportsAutocommit(access: 'read' | 'write'): boolean {
    return access === 'read' && !this.server.isGalera;
  }

  supportsSqlStore(): boolean {
    return true;
  }

  openSession(context: SessionContext): Session {
    return new MysqlSession(context, this.clock, this.server);
  }
}
