import type { Socket } from 'node:net';
import tls, { type ConnectionOptions } from 'node:tls';
import { offersTls, readPacketLength } from './greeting';

/**
 * Enables TLS if `options.ssl` is not set and the server offers it: the driver cannot fall back to plain text itself.
 * Call it before the driver adds its own listener to `socket`, so that it sees the greeting first.
 */
export function negotiateTls(options: { ssl?: unknown; socketPath?: string }, socket: Socket): void {
  let greeting = Buffer.alloc(0);
  socket.on('data', function readGreeting(chunk: Buffer) {
    greeting = Buffer.concat([greeting, chunk]);
    if (greeting.length < (readPacketLength(greeting) ?? Infinity)) return;
    socket.off('data', readGreeting);
    if (!offersTls(greeting)) return;
    if (!options.socketPath) options.ssl ??= { rejectUnauthorized: false };
    if (options.ssl) handleHandshakeError(socket);
  });
}

/**
 * If the server closes the connection during the TLS handshake, the driver (3.5) removes every listener from the TLS
 * socket at 'end', and the 'error' that Node emits a tick later crashes the process. The driver does not expose that
 * socket, so this intercepts the `tls.connect` call that it is about to make, synchronously, for the greeting.
 */
function handleHandshakeError(socket: Socket): void {
  const { connect } = tls;
  const restoreConnect = (): unknown => Object.assign(tls, { connect });
  // The driver makes no call if it rejects the greeting.
  process.nextTick(restoreConnect);
  Object.assign(tls, {
    connect(...args: [ConnectionOptions, () => void]) {
      const tlsSocket = connect(...args);
      if (args[0].socket !== socket) return tlsSocket;
      restoreConnect();
      const ignoreError = (): unknown => tlsSocket.on('error', () => {});
      return tlsSocket.prependOnceListener('end', () => process.nextTick(ignoreError));
    },
  });
}
