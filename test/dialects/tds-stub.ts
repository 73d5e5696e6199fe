import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';

export type Step = 'prelogin' | 'login' | 'begin' | 'statement' | 'commit' | 'other';
/** A number is a SQL Server error. */
export type StubFault = number | 'close' | 'reset' | 'silence';

/** A statement, or with `isolationLevel` a BEGIN. */
export interface ReceivedRequest {
  /** The 1-based index of the connection. */
  connection: number;
  /** The id of the system procedure that carries the statement. 10 is sp_executesql. */
  procedure?: number;
  sql?: string;
  /** The parameters' declaration. */
  parameters?: string;
  /** 2 is READ COMMITTED, and 4 SERIALIZABLE. */
  isolationLevel?: number;
}

type Rows = Record<string, string>[];

/**
 * Implements enough of SQL Server's protocol (MS-TDS) for the real driver, adapter and Prisma client
 * to run against it. It parses no SQL: every statement succeeds, and returns the rows given to `stubRows`.
 * The only row that it changes is the record of a once.run.
 */
export async function startTdsStub() {
  const sockets = new Set<Socket>();
  let plannedFault:
    { step: Step; fault: StubFault; text?: string; times: number; match?: RegExp } | undefined;

  const received: ReceivedRequest[] = [];
  const stubbedResults: [RegExp, Rows][] = [];

  function handleMessage(socket: Socket, message: Buffer): void {
    const step = getStep(message);
    const request = step === 'statement' || step === 'begin' ? parseRequest(step, message) : undefined;
    if (request) received.push({ connection: [...sockets].indexOf(socket) + 1, ...request });
    const sql = request?.sql ?? '';
    const fault =
      plannedFault?.step === step && (plannedFault.match?.test(sql) ?? true) ? plannedFault.fault : undefined;
    const rows = stubbedResults.find(([match]) => match.test(sql))?.[1];
    const text = plannedFault?.text;
    if (fault && --plannedFault!.times === 0) plannedFault = undefined;
    if (fault === 'close') socket.end();
    else if (fault === 'reset') socket.resetAndDestroy();
    else if (fault !== 'silence')
      socket.write(
        encodePacket(
          fault ? encodeError(fault, text) : rows ? encodeResult(sql, rows) : encodeSuccess(step, sql),
        ),
      );
  }

  const listener = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on('error', () => {}));
    let buffered = Buffer.alloc(0);
    let parts: Buffer[] = [];
    socket.on('data', (bytes) => {
      buffered = Buffer.concat([buffered, bytes]);
      while (buffered.length >= 8 && buffered.length >= buffered.readUInt16BE(2)) {
        parts.push(buffered.subarray(parts.length > 0 ? 8 : 0, buffered.readUInt16BE(2)));
        const endsMessage = buffered[1]! & 1;
        buffered = buffered.subarray(buffered.readUInt16BE(2));
        if (!endsMessage) continue;
        handleMessage(socket, Buffer.concat(parts));
        parts = [];
      }
    });
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `sqlserver://127.0.0.1:${(listener.address() as AddressInfo).port};user=u;password=p;encrypt=false`,
    /** Injects a fault into the next such step. */
    injectFault: (
      step: Step,
      fault: StubFault,
      options: { text?: string; times?: number; match?: RegExp } = {},
    ): void => void (plannedFault = { step, fault, times: 1, ...options }),
    /** Returns these rows for the statements that match. */
    stubRows: (match: RegExp, rows: Rows): void => void stubbedResults.push([match, rows]),
    received,
    get fired(): boolean {
      return plannedFault === undefined;
    },
    async stop(): Promise<void> {
      for (const socket of sockets) socket.destroy();
      await new Promise((closed) => listener.close(closed));
    },
  };
}

function getStep(message: Buffer): Step {
  if (message[0] === 0x12) return 'prelogin';
  if (message[0] === 0x10) return 'login';
  // The pool checks each connection with `SELECT 1` at checkout.
  if (message[0] === 0x03) return message.includes('SELECT 1;', 0, 'utf16le') ? 'other' : 'statement';
  const transactionRequest = message[0] === 0x0e && message.readUInt16LE(8 + message.readUInt32LE(8));
  return transactionRequest === 5 ? 'begin' : transactionRequest === 7 ? 'commit' : 'other';
}

function parseRequest(step: Step, message: Buffer): Omit<ReceivedRequest, 'connection'> {
  let offset = 8 + message.readUInt32LE(8);
  if (step === 'begin') return { isolationLevel: message[offset + 2] };
  const procedure = message.readUInt16LE(offset + 2);
  offset += 6;
  // An NVARCHAR parameter: its name, status, type, size and collation, then its value, in chunks if it is long.
  function readString(): string | undefined {
    if (offset >= message.length) return undefined;
    offset += 1 + 2 * message[offset]! + 2;
    const isLong = message.readUInt16LE(offset) === 0xffff;
    const length = isLong ? message.readUInt32LE(offset + 15) : message.readUInt16LE(offset + 7);
    const start = offset + (isLong ? 19 : 9);
    offset = start + length + (isLong ? 4 : 0);
    return message.toString('utf16le', start, start + length);
  }
  return { procedure, sql: readString(), parameters: readString() };
}

const fromHex = (text: string): Buffer => Buffer.from(text.replaceAll(' ', ''), 'hex');
const encodeDone = (status: number): Buffer => Buffer.from([0xfd, status, ...Buffer.alloc(11)]);

function encodeToken(type: number, body: Buffer): Buffer {
  return Buffer.from([type, body.length & 0xff, body.length >> 8, ...body]);
}

function encodePacket(body: Buffer): Buffer {
  const length = body.length + 8;
  return Buffer.from([0x04, 1, length >> 8, length & 0xff, 0, 0, 1, 0, ...body]);
}

function encodeSuccess(step: Step, sql: string): Buffer {
  // Version 16, without encryption.
  if (step === 'prelogin') return fromHex('00 000b 0006  01 0011 0001  ff  100000000000 02');
  // LOGINACK for TDS 7.4.
  if (step === 'login')
    return Buffer.concat([encodeToken(0xad, fromHex('01 74000004 00 10000000')), encodeDone(0)]);
  // DONE with a count of one row.
  return sql.startsWith('UPDATE [dbo].[IdempotencyRecord]')
    ? fromHex('fd 1000 0000 0100000000000000')
    : encodeDone(0);
}

/** One result of NVARCHAR columns. A SET before it ends with a token of its own, as any statement does. */
function encodeResult(sql: string, rows: Rows): Buffer {
  const encodeUtf16 = (text: string): number[] => [...Buffer.from(text, 'utf16le')];
  const names = Object.keys(rows[0]!);
  const encodeColumn = (name: string) => [
    ...fromHex('00000000 0000 e7 fe00 0904d00034'),
    name.length,
    ...encodeUtf16(name),
  ];
  const encodeRow = (values: object) => [
    0xd1,
    ...Object.values(values).flatMap((value) => [2 * value.length, 0, ...encodeUtf16(value)]),
  ];
  const statementDone = [0xff, 1, ...Buffer.alloc(11)];
  return Buffer.from([
    ...(sql.startsWith('SET ') ? statementDone : []),
    ...[0x81, names.length, 0].concat(names.flatMap(encodeColumn), rows.flatMap(encodeRow), statementDone),
    ...encodeDone(0),
  ]);
}

function encodeError(number: number, text = `Error ${number}`): Buffer {
  const header = Buffer.from([0, 0, 0, 0, 1, 16, text.length, 0]);
  header.writeUInt32LE(number);
  const error = encodeToken(0xaa, Buffer.concat([header, Buffer.from(text, 'utf16le'), Buffer.alloc(6)]));
  // The server rolls back a deadlock's victim, and reports that with an ENVCHANGE.
  const rolledBack = number === 1205 ? [encodeToken(0xe3, fromHex('0a 00 00'))] : [];
  return Buffer.concat([error, ...rolledBack, encodeDone(2)]);
}
