/** The cause of a transient failure. */
export type FaultReason =
  /** The connection broke or could not be opened. If it broke at COMMIT, the transaction may have committed. */
  | 'connection'
  /** The server did not respond in time. */
  | 'stalled'
  /** No connection was free. */
  | 'pool'
  /** A row stayed locked. */
  | 'lock_timeout'
  /** A deadlock or a serialization failure. */
  | 'conflict'
  /** Another transaction wrote the same id or row first. */
  | 'race';

const BRAND = Symbol.for('orderonce.fault');

/** A transient failure, which is the only kind that is retried. Only database errors become one. */
export class Fault extends Error {
  override readonly name = 'Fault';
  readonly [BRAND] = true;

  constructor(
    readonly reason: FaultReason,
    cause?: unknown,
    readonly details: {
      /** For a lock timeout: the first key column of each locked row, if known. */
      lockedRows?: string[];
      /** The connection leads to a server that is no longer the primary, so it must be closed. */
      isReadOnly?: boolean;
    } = {},
  ) {
    super(`The attempt failed: ${reason}`, { cause });
  }

  /** A shop from one bundle can run inside a transaction of another, whose retry loop must recognize its faults. */
  static override [Symbol.hasInstance](value: unknown): value is Fault {
    return BRAND in Object(value);
  }

  /** The server was unreachable or unresponsive, whatever the request was. */
  get isUnreachable(): boolean {
    return ['connection', 'stalled', 'pool'].includes(this.reason);
  }
}

/** If `error` is a lock timeout, returns a fault that names the rows that the statement was waiting for. */
export function addLockedRows(error: unknown, lockedRows: string[]): unknown {
  const isUnnamed = error instanceof Fault && error.reason === 'lock_timeout' && !error.details.lockedRows;
  return isUnnamed ? new Fault('lock_timeout', error.cause, { lockedRows }) : error;
}
