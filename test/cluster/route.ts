import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { pipeline } from 'node:stream';

/** A fixed address in front of a server that may change, like a virtual IP or a load balancer. */
export interface Route {
  /** The given URL, with the route's port. */
  url: string;
  /** Sends new connections to `port`, or rejects them if it is `null`. Closes open ones, unless `keepConnections` is set. */
  moveTo(port: number | null, options?: { keepConnections?: boolean }): void;
  stop(): Promise<void>;
}

export async function startRoute(url: string): Promise<Route> {
  let target: number | null = Number(new URL(url).port);
  const clients = new Set<Socket>();
  const listener = createServer({ noDelay: true }, (client) => {
    if (target === null) return void client.destroy();
    clients.add(client);
    pipeline(client, connect({ host: '127.0.0.1', port: target, noDelay: true }), client, () =>
      clients.delete(client),
    );
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');

  function moveTo(port: number | null, { keepConnections = false } = {}): void {
    target = port;
    if (!keepConnections) for (const client of clients) client.destroy();
  }

  return {
    url: replacePort(url, (listener.address() as AddressInfo).port),
    moveTo,
    async stop() {
      moveTo(null);
      await new Promise((closed) => listener.close(closed));
    },
  };
}

export const replacePort = (url: string, port: number): string => Object.assign(new URL(url), { port }).href;
