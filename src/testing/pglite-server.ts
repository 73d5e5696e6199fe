import type { PGlite } from '@electric-sql/pglite';
import { createServer, type Server, type Socket } from 'node:net';
import type { OverlapDetector } from './overlap-detector';
import { encodeMessage, createFrameReader, PostgresqlWire, getMessageType } from './postgresql-wire';
import type { WireRequest } from './wire';

/** How long an idle transaction with no timeout of its own may block other connections. */
const BLOCKING_LIMIT_MS = 10_000;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 };
const READY_AND_IDLE = encodeMessage('Z', 'I');

interface ClientConnection {
  id: number;
  socket: Socket;
}

/**
 * Shares PGlite's single session between connections. A connection keeps the session from its first
 * message until it is idle outside a transaction; the others are queued. Emit 'stop' to close it.
 *
 * `@electric-sql/pglite-socket` (0.3.4) cannot replace this. It does not end a transaction whose client
 * is unresponsive, even with `idle_in_transaction_session_timeout` set, so the retry after such a fault hangs.
 * Its connections also share the names of prepared statements: the second to prepare "s0" gets an error.
 */
export function createPgliteServer(pglite: PGlite, detector: OverlapDetector): Server {
  const run = (message: Buffer): Buffer => runWithoutTimers(pglite, message);
  const query = (sql: string): Buffer => run(encodeMessage('Q', `${sql}\0`));
  const startupReply = run(encodeMessage('', '\0\x03\0\0user\0postgres\0database\0postgres\0\0'));
  const connections = new Set<ClientConnection>();
  let waiting: { connection: ClientConnection; request: WireRequest }[] = [];
  let owner: { connection: ClientConnection; idleSince: number; timeoutMs?: number } | undefined;
  let lastId = 0;

  function serveWaiting(): void {
    for (;;) {
      const next = waiting.findIndex(({ connection }) => !owner || connection === owner.connection);
      if (next < 0) return;
      const { connection, request } = waiting.splice(next, 1)[0]!;
      const waitingIds = waiting.map((entry) => entry.connection.id);
      detector.recordStatement(connection.id, request.sql, !owner, waitingIds);
      const messages = [...createFrameReader().push(request.bytes)];
      const reply = Buffer.concat(
        messages.map((message) => run(prefixStatementName(message, connection.id))),
      );
      const idle = request.expectsReply && reply.subarray(-READY_AND_IDLE.length).equals(READY_AND_IDLE);
      owner = idle ? undefined : { connection, idleSince: performance.now() };
      connection.socket.write(reply);
    }
  }

  function disconnect(connection: ClientConnection): void {
    if (!connections.delete(connection)) return;
    detector.recordDisconnect(connection.id);
    waiting = waiting.filter((entry) => entry.connection !== connection);
    if (owner?.connection === connection) {
      query('ROLLBACK');
      run(encodeMessage('S'));
      owner = undefined;
    }
    if (connections.size === 0) query('DISCARD ALL');
    serveWaiting();
  }

  function endIdleOwner(): void {
    const idleMs = owner ? performance.now() - owner.idleSince : 0;
    if (!owner || idleMs < 50) return;
    owner.timeoutMs ??= parseTimeout(query('SHOW idle_in_transaction_session_timeout'));
    if (idleMs < (owner.timeoutMs || (waiting.length > 0 ? BLOCKING_LIMIT_MS : Infinity))) return;
    const reason = 'idle-in-transaction timeout (the embedded database runs one transaction at a time)';
    owner.connection.socket.end(
      encodeMessage('E', `SFATAL\0C25P03\0Mterminating connection due to ${reason}\0\0`),
    );
    disconnect(owner.connection);
  }

  const idleTimer = setInterval(endIdleOwner, 50);
  const server = createServer({ noDelay: true }, (socket) => {
    const connection = { id: ++lastId, socket };
    const wire = new PostgresqlWire((bytes) => socket.write(bytes));
    connections.add(connection);
    detector.recordConnect(connection.id);
    socket.on('error', () => {}).on('close', () => disconnect(connection));
    socket.on('data', (chunk: Buffer) => {
      if (!connections.has(connection)) return;
      for (const request of wire.readRequests(chunk)) {
        const type = getMessageType(request.bytes);
        if (type === '' && request.bytes.readInt16BE(4) === 3) {
          detector.recordLogin(connection.id);
          socket.write(startupReply);
        } else if (/^[QPBDECSH]$/.test(type)) waiting.push({ connection, request });
        else socket.end();
      }
      serveWaiting();
    });
  });
  return server.on('stop', () => {
    clearInterval(idleTimer);
    server.close();
    waiting = [];
    for (const connection of connections) {
      connection.socket.destroy();
      disconnect(connection);
    }
  });
}

/**
 * PGlite loops forever when one of PostgreSQL's timeouts ends its session. It sets them with the
 * global setTimeout, so that does nothing while a message runs; `endIdleOwner` replaces them.
 */
function runWithoutTimers(pglite: PGlite, message: Buffer): Buffer {
  const { setTimeout } = globalThis;
  Object.assign(globalThis, { setTimeout: () => 0 });
  try {
    return Buffer.from(pglite.execProtocolRawSync(message));
  } finally {
    Object.assign(globalThis, { setTimeout });
  }
}

/** Prefixes the names of prepared statements, since two connections may use the same name. */
function prefixStatementName(message: Buffer, connectionId: number): Buffer {
  const type = getMessageType(message);
  let offset = 0;
  if (type === 'P') offset = 5;
  if (type === 'B') offset = message.indexOf(0, 5) + 1;
  if (/[DC]/.test(type) && message.toString('latin1', 5, 6) === 'S') offset = 6;
  if (offset === 0 || message[offset] === 0) return message;
  const prefix = Buffer.from(`${connectionId}:`);
  return encodeMessage(type, Buffer.concat([message.subarray(5, offset), prefix, message.subarray(offset)]));
}

/** Reads the reply to SHOW, such as "1500ms". Returns 0 when there is no timeout or SHOW failed. */
function parseTimeout(reply: Buffer): number {
  const row = [...createFrameReader().push(reply)].find((message) => getMessageType(message) === 'D');
  const [, amount, unit = 'ms'] = /^(\d+)(\w+)?$/.exec(row?.toString('latin1', 11) ?? '') ?? [];
  return Number(amount ?? 0) * (UNIT_MS[unit] ?? 1);
}
