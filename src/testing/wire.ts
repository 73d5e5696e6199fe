/** The messages that a client sends as one request. `sql` is set when it runs a statement. */
export interface WireRequest {
  bytes: Buffer;
  sql?: string;
  expectsReply: boolean;
}

/** One server message. `completesRequest` marks the one that proves the oldest pending request has run. */
export interface WireReply {
  bytes: Buffer;
  completesRequest: boolean;
}

/** Splits the two byte streams of one connection. */
export interface Wire {
  /** The server's id for this connection, or 0 until the server has sent it. */
  readonly backendId: number;
  readRequests(chunk: Buffer): Iterable<WireRequest>;
  readReplies(chunk: Buffer): Iterable<WireReply>;
}

/** Collects chunks and yields complete frames. `readLength` returns undefined until a header is complete. */
export class FrameReader {
  #chunks: Buffer[] = [];
  #size = 0;
  #requiredSize = 0;

  constructor(private readonly readLength: (bytes: Buffer) => number | undefined) {}

  *push(chunk: Buffer): Generator<Buffer> {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    while (this.#size > 0 && this.#size >= this.#requiredSize) {
      const bytes = this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks);
      const length = this.readLength(bytes) ?? bytes.length + 1;
      const isComplete = length <= bytes.length;
      const rest = isComplete ? bytes.subarray(length) : bytes;
      this.#chunks = rest.length > 0 ? [rest] : [];
      this.#size = rest.length;
      this.#requiredSize = isComplete ? 0 : length;
      if (isComplete) yield bytes.subarray(0, length);
    }
  }
}
