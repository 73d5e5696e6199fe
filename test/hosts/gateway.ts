import { once } from 'node:events';
import { connect, type AddressInfo } from 'node:net';
import { Client } from 'pg';
import { WebSocketServer, type WebSocket } from 'ws';

/** Serves one WebSocket from the PostgreSQL server at `url`. */
export type Protocol = (socket: WebSocket, url: string) => void;

/** A stub of a host that is reached over WebSockets. A socket ends when its server connection does. */
export async function startGateway(url: string, protocol: Protocol) {
  const refusals: number[] = [];
  const server = new WebSocketServer({
    host: '127.0.0.1',
    port: 0,
    verifyClient: (_request, respond) => respond(refusals.length === 0, refusals.shift()),
  });
  server.on('connection', (socket) =>
    protocol(
      socket.on('error', () => {}),
      url,
    ),
  );
  await once(server, 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The HTTP statuses that the next handshakes get. */
    refusals,
    async stop(): Promise<void> {
      for (const socket of server.clients) socket.terminate();
      await new Promise((closed) => server.close(closed));
    },
  };
}

/** Neon's sockets carry PostgreSQL's own protocol. */
export const neon: Protocol = (socket, url) => {
  const { hostname, port } = new URL(url);
  const server = connect({ host: hostname, port: Number(port), noDelay: true }).on('error', () => {});
  server.on('data', (bytes) => socket.send(bytes)).on('close', () => socket.terminate());
  socket.on('message', (bytes: Buffer) => server.write(bytes)).on('close', () => server.destroy());
};

/** Prisma Postgres's sockets carry a login, and then pairs of a frame's name and its content. */
export const ppg: Protocol = (socket, url) => {
  const client = new Client(url).on('error', () => socket.terminate());
  socket.on('close', () => client.end());
  const frames: string[] = [];
  let queue: Promise<unknown> = client.connect().catch(() => socket.terminate());

  function sendFrame(name: string, content: object): void {
    socket.send(`urn:prisma:query:result:${name}`);
    socket.send(JSON.stringify(content));
  }

  async function executeStatement({ query, exec, parameters = [] }, longParameters: string[]): Promise<void> {
    const values = parameters.map(({ value, byteSize }) => (byteSize ? longParameters.shift() : value));
    const types = { getTypeParser: () => (text: string) => text } as never;
    try {
      const { fields, rows, rowCount } = await client.query({
        text: query ?? exec,
        values,
        types,
        rowMode: 'array',
      });
      const columns = fields.map(({ name, dataTypeID }) => ({ name, typeOid: dataTypeID }));
      sendFrame('description', { columns: exec ? [{ name: 'rowsAffected', typeOid: 20 }] : columns });
      for (const row of exec ? [[String(rowCount ?? 0)]] : rows) sendFrame('datarow', { values: row });
      sendFrame('complete', { complete: true });
    } catch (error: any) {
      if (error.severity) sendFrame('error', { error: { ...error, message: error.message } });
      else socket.terminate();
    }
  }

  socket.once('message', () =>
    socket.on('message', (bytes) => {
      if (frames.push(String(bytes)) % 2) return;
      // A long parameter follows its statement in a frame of its own.
      const statement = JSON.parse(frames[1]!);
      const longValues = frames.filter((_, index) => index > 1 && index % 2);
      if (longValues.length < (statement.parameters ?? []).filter(({ byteSize }) => byteSize).length) return;
      frames.length = 0;
      queue = queue.then(() => executeStatement(statement, longValues));
    }),
  );
};
