import { isGreeting, readConnectionId, readPacketLength, removeTlsOffer } from '../dialects/mysql/greeting';
import { FrameReader, type WireReply, type WireRequest, type Wire } from './wire';

const QUERY = 0x03;
const PREPARE = 0x16;
const EXECUTE = 0x17;
const CLOSE = 0x19;
/** Quit, send long data and close. */
const COMMANDS_WITHOUT_REPLY = [0x01, 0x18, CLOSE];
/** MariaDB's id for the statement prepared last, which lets a client execute it without waiting. */
const LAST_PREPARED = 0xffffffff;

/** A request is one command. Preparing is not counted as a statement; executing is. */
export class MysqlWire implements Wire {
  backendId = 0;
  readonly #fromClient = new FrameReader(readPacketLength);
  readonly #fromServer = new FrameReader(readPacketLength);
  readonly #prepared = new Map<number, string>();
  /** For each command that awaits its reply, the SQL that it prepares, if any. */
  readonly #pending: (string | undefined)[] = [];

  *readRequests(chunk: Buffer): Generator<WireRequest> {
    for (const bytes of this.#fromClient.push(chunk)) {
      // Only a command has sequence number 0; the other packets belong to the handshake.
      const command = bytes[3] === 0 ? bytes[4] : undefined;
      const text = command === QUERY || command === PREPARE ? bytes.toString('utf8', 5) : undefined;
      const expectsReply = command !== undefined && !COMMANDS_WITHOUT_REPLY.includes(command);
      if (expectsReply) this.#pending.push(command === PREPARE ? text : undefined);
      if (command === PREPARE) this.#prepared.set(LAST_PREPARED, text!);
      if (command === CLOSE) this.#prepared.delete(bytes.readUInt32LE(5));
      const executed = command === EXECUTE ? this.#prepared.get(bytes.readUInt32LE(5)) : undefined;
      yield { bytes, sql: command === QUERY ? text : executed, expectsReply };
    }
  }

  *readReplies(chunk: Buffer): Generator<WireReply> {
    for (const bytes of this.#fromServer.push(chunk)) {
      if (this.backendId === 0 && isGreeting(bytes)) {
        this.backendId = readConnectionId(bytes);
        // The proxy could not read the statements of an encrypted connection.
        removeTlsOffer(bytes);
      }
      // Sequence numbers wrap, so a long list of definitions can reach 1 again without starting a reply.
      const isContinuation = bytes[4] === 0xfe || bytes.toString('latin1', 4, 8) === '\x03def';
      const completesRequest = bytes[3] === 1 && !isContinuation && this.#pending.length > 0;
      const prepared = completesRequest ? this.#pending.shift() : undefined;
      if (prepared !== undefined && bytes[4] === 0) this.#prepared.set(bytes.readUInt32LE(5), prepared);
      yield { bytes, completesRequest };
    }
  }
}
