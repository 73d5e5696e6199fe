import { Dialect, type Session, type SessionContext } from '../../store/dialect';
import type { IsolationLevel, ModelField } from '../../store/driver';
import { DemotionDetector } from '../demotion';
import { findKeyType } from './counters';
import { PostgresqlSession, type ServerState } from './session';

export class PostgresqlDialect extends Dialect {
  readonly snapshotIsolation = 'RepeatableRead';

  private readonly server: ServerState = {
    demotion: new DemotionDetector(),
    schema: '',
    defaultsToReadCommitted: true,
    nextOrphanCheckAt: 0,
  };

  supportsSqlStore(key: ModelField): boolean {
    return findKeyType(key) !== undefined;
  }

  // Requesting a level costs a round trip, so the usual default is assumed, and the session verifies it.
  override resolveIsolation(requested: IsolationLevel): IsolationLevel | undefined {
    return requested === 'ReadCommitted' && this.server.defaultsToReadCommitted ? undefined : requested;
  }

  openSession(context: SessionContext): Session {
    return new PostgresqlSession(context, this.clock, this.server);
  }
}
