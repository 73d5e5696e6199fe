import type { Socket } from 'node:net';
import { setTimeout } from 'node:timers';
import type { Wire } from './wire';

/**
 * - `close`, `reset`: both ends see the connection end, by FIN or by RST.
 * - `silence`: all further bytes are dropped in both directions, and neither end is notified.
 * - `half-open`: the client sees it end; the server is not notified, and keeps the transaction open.
 * - `cut`: half-open, after all but the last byte of the statement (or of its reply) is forwarded.
 */
export type Failure = 'close' | 'reset' | 'silence' | 'half-open' | 'cut';

export interface Statement {
  sql: string;
  /** The proxy's sequence number for the connection, from 1. */
  connection: number;
  /** The server's id for the connection, as passed to `pg_terminate_backend` or `KILL`. */
  backendId: number;
}

/** Triggered by a matching statement. It may break the connection, or pause it by returning a promise. */
export interface FaultHook {
  when: 'before' | 'after';
  trigger(statement: Statement, fail: (how: Failure) => void): void | Promise<void>;
}

interface ProxyConnectionOptions {
  id: number;
  client: Socket;
  server: Socket;
  wire: Wire;
  latencyMs: number;
  takeHooks(statement: Statement): FaultHook[];
}

/** One client connection and its connection to the server. */
export class ProxyConnection {
  /** The requests that await a reply, oldest first. */
  readonly #pending: ({ statement: Statement; hooks: FaultHook[] } | undefined)[] = [];
  #isBroken = false;

  constructor(private readonly options: ProxyConnectionOptions) {}

  /** Forwards bytes in both directions. Until a fault fires, closing one side closes the other. */
  start(): void {
    const { client, server } = this.options;
    void this.#forwardRequests()
      .catch(() => {})
      .then(() => this.#isBroken || server.destroySoon());
    void this.#forwardReplies()
      .catch(() => {})
      .then(() => this.#isBroken || this.#runAfterLatency(() => client.destroySoon()));
  }

  /** Closes the sockets that a fault left open. */
  closeIfBroken(): void {
    if (!this.#isBroken) return;
    this.options.client.destroy();
    this.options.server.destroy();
  }

  async #forwardRequests(): Promise<void> {
    const { id, client, server, wire, takeHooks } = this.options;
    for await (const chunk of client) {
      for (const { bytes, sql, expectsReply } of wire.readRequests(chunk as Buffer)) {
        if (this.#isBroken) break;
        const statement = sql === undefined ? undefined : { sql, connection: id, backendId: wire.backendId };
        const hooks = statement ? takeHooks(statement) : [];
        for (const hook of hooks.filter(({ when }) => when === 'before')) {
          await hook.trigger(statement!, (how) => this.#fail(how, server, bytes));
        }
        if (this.#isBroken) break;
        const after = hooks.filter(({ when }) => when === 'after');
        if (expectsReply)
          this.#pending.push(statement && after.length > 0 ? { statement, hooks: after } : undefined);
        server.write(bytes);
      }
    }
  }

  async #forwardReplies(): Promise<void> {
    const { client, server, wire } = this.options;
    let buffered: Buffer[] = [];
    for await (const chunk of server) {
      for (const { bytes, completesRequest } of wire.readReplies(chunk as Buffer)) {
        buffered.push(bytes);
        const completed = completesRequest ? this.#pending.shift() : undefined;
        for (const hook of completed?.hooks ?? []) {
          await hook.trigger(completed!.statement, (how) => this.#fail(how, client, Buffer.concat(buffered)));
        }
      }
      // No part of a statement's reply may reach the client before its hooks have run.
      if (this.#pending[0] && !this.#isBroken) continue;
      this.#sendReply(buffered);
      buffered = [];
    }
    this.#sendReply(buffered);
  }

  #sendReply(parts: Buffer[]): void {
    if (!this.#isBroken) this.#runAfterLatency(() => this.options.client.write(Buffer.concat(parts)));
  }

  #runAfterLatency(action: () => void): void {
    if (this.options.latencyMs > 0) setTimeout(action, this.options.latencyMs);
    else action();
  }

  #fail(how: Failure, receiver: Socket, bytes: Buffer): void {
    if (this.#isBroken) return;
    this.#isBroken = true;
    const { client, server } = this.options;
    if (how === 'cut') receiver.write(bytes.subarray(0, -1));
    const ended = how === 'silence' ? [] : how === 'close' || how === 'reset' ? [client, server] : [client];
    for (const socket of ended.filter(({ destroyed }) => !destroyed)) {
      if (how === 'reset') socket.resetAndDestroy();
      else socket.end();
    }
  }
}
