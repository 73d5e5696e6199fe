import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { ProxyConnection, type Failure, type Statement, type FaultHook } from './proxy-connection';
import { MysqlWire } from './mysql-wire';
import { PostgresqlWire } from './postgresql-wire';

export interface FaultProxyOptions {
  /** Added to every round trip. */
  latencyMs?: number;
  /** `false` leaves `statements` empty, for long runs. */
  record?: boolean;
}

/** Selects one future statement. */
export interface Moment {
  /** The exact SQL, a regular expression or a predicate. Default: all. */
  match?: string | RegExp | ((statement: Statement) => boolean);
  /** Which match to select, from 1. Default: 1. */
  nth?: number;
  /** Before the server receives the statement (the default), or after it has run it and before the client receives the reply. */
  when?: 'before' | 'after';
}

export interface FaultOptions extends Moment {
  /** Default: `close`. */
  how?: Failure;
  /** Also closes every other connection, and rejects new ones until `restore()`. */
  stayDown?: boolean;
}

export interface Fault {
  readonly fired: boolean;
  /** Resolves when it fires. */
  readonly reached: Promise<Statement>;
}

export interface Barrier extends Fault {
  /** Resumes the connection. */
  release(): void;
}

export interface FaultProxy extends AsyncDisposable {
  /** The given URL, with the proxy's host and port. */
  readonly url: string;
  /** Whether the fault that was set last has fired. */
  readonly fired: boolean;
  /** Every statement that clients have sent, in order. */
  readonly statements: Statement[];
  /** Lets the next COMMIT take effect, and breaks its connection before the reply. */
  dropNextCommitReply(options?: Pick<FaultOptions, 'how' | 'stayDown'>): Fault;
  /** Breaks one connection at the given moment. */
  inject(options: FaultOptions): Fault;
  /** Pauses one connection at the given moment until `release()`. */
  pause(moment: Moment): Barrier;
  /** Accepts connections again, closes those that a fault left open, and removes faults that have not fired. */
  restore(): void;
  stop(): Promise<void>;
}

const DEFAULT_PORTS: Record<string, number> = {
  'postgresql:': 5432,
  'postgres:': 5432,
  'mysql:': 3306,
  'mariadb:': 3306,
};

/** Starts a loopback proxy to a PostgreSQL, MySQL or MariaDB server. It offers clients no TLS. */
export async function startFaultProxy(url: string, options: FaultProxyOptions = {}): Promise<FaultProxy> {
  const { latencyMs = 0, record = true } = options;
  const target = URL.parse(url);
  const defaultPort = target && DEFAULT_PORTS[target.protocol];
  if (!target || !defaultPort) throw new TypeError('startFaultProxy needs a postgresql:// or mysql:// URL.');
  const host = target.hostname.replace(/^\[|\]$/g, '');
  const port = Number(target.port) || defaultPort;

  const sockets = new Map<Socket, ProxyConnection>();
  const statements: Statement[] = [];
  const pendingHooks = new Set<FaultHook & { isDue(statement: Statement): boolean }>();
  let lastFault: Fault | undefined;
  let lastId = 0;
  let isDown = false;

  function takeHooks(statement: Statement): FaultHook[] {
    if (record) statements.push(statement);
    return [...pendingHooks].filter((hook) => hook.isDue(statement) && pendingHooks.delete(hook));
  }

  function addHook({ match, nth = 1, when = 'before' }: Moment, action: FaultHook['trigger']): Fault {
    let matchCount = 0;
    const { promise: reached, resolve } = Promise.withResolvers<Statement>();
    const fault = { fired: false, reached };
    pendingHooks.add({
      when,
      isDue: (statement) => matchesStatement(match, statement) && ++matchCount === nth,
      trigger(statement, fail) {
        fault.fired = true;
        resolve(statement);
        return action(statement, fail);
      },
    });
    return fault;
  }

  function inject({ how = 'close', stayDown = false, ...moment }: FaultOptions): Fault {
    lastFault = addHook(moment, (_statement, fail) => {
      fail(how);
      if (stayDown) startOutage();
    });
    return lastFault;
  }

  function startOutage(): void {
    isDown = true;
    for (const socket of sockets.keys()) socket.destroy();
  }

  const listener = createServer({ noDelay: true }, (client) => {
    client.on('error', () => {});
    if (isDown) return void client.resetAndDestroy();
    const server = connect({ host, port, noDelay: true }).on('error', () => {});
    const wire = defaultPort === 5432 ? new PostgresqlWire((bytes) => client.write(bytes)) : new MysqlWire();
    const connection = new ProxyConnection({ id: ++lastId, client, server, wire, latencyMs, takeHooks });
    for (const socket of [client, server]) {
      sockets.set(socket, connection);
      socket.on('close', () => sockets.delete(socket));
    }
    connection.start();
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  target.host = `127.0.0.1:${(listener.address() as AddressInfo).port}`;

  async function stop(): Promise<void> {
    startOutage();
    await new Promise((resolve) => listener.close(resolve));
  }

  return {
    url: target.href,
    statements,
    get fired() {
      return lastFault?.fired ?? false;
    },
    inject,
    dropNextCommitReply: (fault) => inject({ ...fault, match: /^\s*COMMIT\b/i, when: 'after' }),
    pause(moment) {
      const { promise: released, resolve: release } = Promise.withResolvers<void>();
      return Object.assign(
        addHook(moment, () => released),
        { release },
      );
    },
    restore() {
      isDown = false;
      pendingHooks.clear();
      for (const connection of sockets.values()) connection.closeIfBroken();
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

function matchesStatement(match: Moment['match'], statement: Statement): boolean {
  if (typeof match === 'function') return match(statement);
  if (typeof match === 'string') return statement.sql === match;
  return match === undefined || statement.sql.search(match) >= 0;
}
