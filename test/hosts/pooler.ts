import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export interface PoolerError {
  severity: string;
  code: string;
  message: string;
}

/** At `commit` the server commits, and the error replaces its reply. */
export type Step = 'login' | 'statement' | 'commit';

/** A stub of a hosted pooler. It forwards everything to PostgreSQL, except at the step passed to `injectError`. */
export async function startPooler(url: string) {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  let plannedError: { step: Step; error: PoolerError; times: number } | undefined;
  let firedCount = 0;

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    for (const socket of [client, server]) sockets.add(socket.on('error', () => {}));
    client.on('close', () => server.destroy());
    server.on('close', () => client.end());

    let hasStarted = false;
    let replacementError: PoolerError | undefined;
    const fail = (error: PoolerError): void => {
      firedCount++;
      client.end(encodeErrorResponse(error));
      server.destroy();
    };
    client.on('data', (bytes) => {
      // SSLRequest is the only 8-byte message before the startup message.
      if (!hasStarted && bytes.length === 8) return void client.write('N');
      const step = hasStarted ? classifyRequest(bytes) : 'login';
      hasStarted = true;
      if (plannedError && plannedError.step === step && plannedError.times-- > 0) {
        if (step !== 'commit') return fail(plannedError.error);
        replacementError = plannedError.error;
      }
      server.write(bytes);
    });
    server.on('data', (bytes) => (replacementError ? fail(replacementError) : client.write(bytes)));
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');

  return {
    url: Object.assign(new URL(url), { host: `127.0.0.1:${(listener.address() as AddressInfo).port}` }).href,
    injectError: (step: Step, error: PoolerError, times = 1): void =>
      void (plannedError = { step, error, times }),
    /** How many errors it has sent. */
    get firedCount(): number {
      return firedCount;
    },
    async stop(): Promise<void> {
      for (const socket of sockets) socket.destroy();
      await new Promise((closed) => listener.close(closed));
    },
  };
}

function classifyRequest(bytes: Buffer): Step | undefined {
  if (bytes.includes('COMMIT\0')) return 'commit';
  if (bytes.includes('INSERT INTO')) return 'statement';
}

function encodeErrorResponse({ severity, code, message }: PoolerError): Buffer {
  const packet = Buffer.from(`E0000S${severity}\0V${severity}\0C${code}\0M${message}\0\0`);
  packet.writeUInt32BE(packet.length - 1, 1);
  return packet;
}
