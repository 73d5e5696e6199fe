import { Socket } from 'node:net';
import { clearTimeout, setTimeout } from 'node:timers';
import { runUnwatched } from '../connection';
import { watchClient, type PgClient, type PgConnection } from './pool-client';

export interface PgHooks {
  stream(this: PgConnection & TlsNegotiation): Socket;
  verify(client: PgClient, done: () => void): void;
}

export interface PgHookOptions {
  /** 0 means no limit. */
  loginMs: number;
  schema: string | undefined;
  requireChannelBinding: boolean;
}

/** Node's codes for a certificate from an untrusted CA, which many hosts use. */
const UNKNOWN_CA_CODES = /SELF_SIGNED_CERT|^UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT)/;

/**
 * The `ssl` value that means "TLS if the server offers it", recognized by identity. To pg it means TLS with full
 * verification, so a configuration that copies it or replaces `stream` becomes stricter, never weaker.
 */
export const OPPORTUNISTIC_TLS = Object.freeze({});

/** The members of pg's `Connection` that take part in TLS negotiation. */
interface TlsNegotiation {
  ssl: unknown;
  attachListeners(stream: Socket): void;
}

/** Creates pg pool hooks that negotiate TLS, time out a login, prepare our statements and close a failed connection. */
export function createPgHooks({ loginMs, schema, requireChannelBinding }: PgHookOptions): PgHooks {
  const poolState = { isDirect: false, hasLostStatements: false };
  return {
    stream() {
      const socket = new Socket();
      const connect = socket.connect.bind(socket) as (...args: unknown[]) => Socket;
      socket.connect = (...args: unknown[]) => runUnwatched(() => connect(...args));
      socket.once('connect', () => this.ssl === OPPORTUNISTIC_TLS && negotiateTls(this, socket));
      if (loginMs) setLoginTimeout(this, loginMs);
      if (requireChannelBinding) enforceChannelBinding(this);
      this.on('error', explainUnknownCa);
      return socket;
    },
    // Not `onConnect`, which older releases of pg ignore and applications use.
    verify(client, done) {
      watchClient(client, schema, poolState);
      done();
    },
  };
}

/** Does what Prisma's CLI does for `sslmode=prefer`: accepts any certificate, and continues in plain text after "N". */
function negotiateTls(connection: PgConnection & TlsNegotiation, socket: Socket): void {
  connection.ssl = { rejectUnauthorized: false };
  // pg's listener for the reply to SSLRequest starts the handshake after "S", and fails after anything else.
  const [onReply] = socket.listeners('data') as ((reply: Buffer) => void)[];
  socket.removeAllListeners('data').once('data', (reply: Buffer) => {
    if (reply.toString() !== 'N') return onReply!(reply);
    connection.attachListeners(socket);
    // This event makes the client send its startup message.
    connection.emit('sslconnect');
  });
}

/** Not `connectionTimeoutMillis`, which also limits the wait for a free connection. */
function setLoginTimeout(connection: PgConnection, timeoutMs: number): void {
  const timer = setTimeout(() => {
    const error = new Error(`The database did not accept a new connection within ${timeoutMs} ms`);
    // With these fields Prisma reports it like an operating system connect timeout.
    failLogin(connection, Object.assign(error, { code: 'ETIMEDOUT', syscall: 'connect', errno: -110 }));
  }, timeoutMs).unref();
  const clearTimer = (): void => clearTimeout(timer);
  connection.once('readyForQuery', clearTimer).once('end', clearTimer);
}

/** pg binds a login to the TLS channel if the server offers that, but cannot require it. These listeners run before its own. */
function enforceChannelBinding(connection: PgConnection): void {
  const rejectLogin = (): void =>
    failLogin(
      connection,
      new Error('The database URL has channel_binding=require, and the server does not offer it.'),
    );
  connection
    .on('authenticationCleartextPassword', rejectLogin)
    .on('authenticationMD5Password', rejectLogin)
    .on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
      if (!mechanisms.includes('SCRAM-SHA-256-PLUS')) rejectLogin();
    })
    .on('authenticationOk', rejectLogin)
    .on('readyForQuery', rejectLogin)
    .on('authenticationSASLFinal', () =>
      connection.off('authenticationOk', rejectLogin).off('readyForQuery', rejectLogin),
    );
}

function failLogin(connection: PgConnection, error: Error): void {
  // The rest of a packet that has already arrived would complete the login.
  connection.removeAllListeners('readyForQuery');
  connection.stream.destroy(error);
}

/** Prisma's CLI accepts any certificate under `sslmode=require`, so the same URL works there. */
function explainUnknownCa(error: NodeJS.ErrnoException): void {
  if (!UNKNOWN_CA_CODES.test(error.code ?? '')) return;
  error.message +=
    ". Name the host's CA file in the URL with sslrootcert, or skip the check with sslmode=no-verify.";
}
