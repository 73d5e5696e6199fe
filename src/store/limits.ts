import type { IsolationLevel } from './driver';

/** The settings of one attempt. The timeouts derive from the call's `timeoutMs`. */
export interface Limits {
  isolationLevel: IsolationLevel;
  /** How long to wait for a connection and for BEGIN. */
  startTimeoutMs: number;
  /** How long to wait for a response before asking the server whether it is still executing the statement. */
  probeAfterMs: number;
  /** The server's idle-in-transaction timeout. */
  idleTimeoutMs: number;
  /** How long to wait for a locked row. With 0, not at all. */
  lockWaitMs: number;
  /** Whether an earlier attempt has failed. */
  isRetry: boolean;
  /** Whether an earlier attempt may have been blocked by a transaction whose client is gone. */
  suspectsOrphan: boolean;
}
