import { FrameReader, type WireReply, type WireRequest, type Wire } from './wire';

const ENCRYPTION_REQUESTS = [80877103, 80877104];

/** Returns a message's type byte, or '' for a startup message, which has none. */
export function getMessageType(message: Buffer): string {
  return message[0] ? String.fromCharCode(message[0]) : '';
}

function isEncryptionRequest(message: Buffer): boolean {
  return (
    message.length === 8 &&
    getMessageType(message) === '' &&
    ENCRYPTION_REQUESTS.includes(message.readInt32BE(4))
  );
}

export function encodeMessage(type: string, body: string | Buffer = ''): Buffer {
  const message = Buffer.concat([Buffer.from(`${type}\0\0\0\0`), Buffer.from(body)]);
  message.writeInt32BE(message.length - type.length, type.length);
  return message;
}

export function createFrameReader(): FrameReader {
  return new FrameReader((bytes) => {
    if (bytes.length < 5) return undefined;
    return Math.max(5, getMessageType(bytes) ? 1 + bytes.readUInt32BE(1) : bytes.readUInt32BE(0));
  });
}

function readFirstTwoStrings(message: Buffer): [string, string] {
  const first = message.indexOf(0, 5);
  const second = message.indexOf(0, first + 1);
  return [message.toString('utf8', 5, first), message.toString('utf8', first + 1, second)];
}

/** A request is a simple query, or the extended-protocol messages up to a Sync or Flush. */
export class PostgresqlWire implements Wire {
  backendId = 0;
  readonly #fromClient = createFrameReader();
  readonly #fromServer = createFrameReader();
  readonly #prepared = new Map<string, string>();
  #batch: Buffer[] = [];
  #sql: string | undefined;

  constructor(private readonly writeToClient: (bytes: string) => void) {}

  *readRequests(chunk: Buffer): Generator<WireRequest> {
    for (const message of this.#fromClient.push(chunk)) {
      if (isEncryptionRequest(message)) {
        this.writeToClient('N');
        continue;
      }
      const type = getMessageType(message);
      if (type === 'Q') this.#sql = readFirstTwoStrings(message)[0];
      if (type === 'P') this.#prepared.set(...readFirstTwoStrings(message));
      if (type === 'B') this.#sql = this.#prepared.get(readFirstTwoStrings(message)[1]);
      this.#batch.push(message);
      if (/[PBDEC]/.test(type)) continue;
      const request = {
        bytes: Buffer.concat(this.#batch),
        sql: this.#sql,
        expectsReply: /^[QS]?$/.test(type),
      };
      this.#batch = [];
      this.#sql = undefined;
      yield request;
    }
  }

  *readReplies(chunk: Buffer): Generator<WireReply> {
    for (const bytes of this.#fromServer.push(chunk)) {
      if (getMessageType(bytes) === 'K') this.backendId = bytes.readInt32BE(5);
      yield { bytes, completesRequest: getMessageType(bytes) === 'Z' };
    }
  }
}
