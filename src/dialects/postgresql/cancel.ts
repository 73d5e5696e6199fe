import { connect, type Socket } from 'node:net';

const CANCEL_REQUEST = 80877102;
const CANCEL_TIMEOUT_MS = 2000;

/** The members of pg's `Client` that a cancel request needs. */
export interface Cancellable {
  /** A host name, or the directory of a Unix socket. */
  host: string;
  port: number;
  processID: number;
  secretKey: number;
}

/**
 * Sends a CancelRequest for the client's statement. A backend does not detect that its socket has closed while it
 * waits for a table lock, so each replaced connection would leak a backend, up to `max_connections`.
 */
export function cancelStatement({ host, port, processID, secretKey }: Cancellable, stream: Socket): void {
  const request = Buffer.alloc(16);
  [16, CANCEL_REQUEST, processID, secretKey].forEach((word, index) => request.writeInt32BE(word, 4 * index));
  const address = host.startsWith('/')
    ? { path: `${host}/.s.PGSQL.${port}` }
    : { host: stream.remoteAddress ?? host, port };
  // PgBouncer drops the request if this end closes first.
  const socket = connect({ ...address, signal: AbortSignal.timeout(CANCEL_TIMEOUT_MS) });
  socket
    .on('error', () => {})
    .unref()
    .resume()
    .write(request);
}
