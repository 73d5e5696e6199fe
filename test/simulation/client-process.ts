import { fork, type ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Call, Delivery } from './history';

export type Result = { value: any; error?: undefined } | { error: { code?: string; message: string } };

export interface Listener {
  onDelivery(delivery: Delivery): void;
  onEvent(name: string): void;
  onViolation(violation: string): void;
}

const KILLED: Result = { error: { code: 'killed', message: 'The client was killed.' } };

/** The parent's handle on client.ts. */
export class ClientProcess {
  /** Resolves when the process accepts calls, or has exited. */
  readonly ready: Promise<unknown>;
  private readonly closed: Promise<unknown>;
  private readonly child: ChildProcess;
  private readonly pendingCalls = new Map<number, (result: Result) => void>();
  private lastCallId = 0;

  constructor(settings: object, { onDelivery, onEvent, onViolation }: Listener) {
    this.child = fork(join(__dirname, 'client.ts'), [JSON.stringify(settings)], {
      execArgv: ['--require', require.resolve('tsx/cjs')],
      stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
    });
    const stderr = text(this.child.stderr!);
    this.closed = new Promise((resolve) => this.child.once('close', resolve));
    this.ready = Promise.race([this.closed, new Promise((resolve) => this.child.once('message', resolve))]);
    this.child.on('message', ({ callId, delivery, event, ...result }: any) => {
      if (event) onEvent(event);
      if (delivery) onDelivery(delivery);
      this.pendingCalls.get(callId)?.(result);
      this.pendingCalls.delete(callId);
    });
    this.child.on('close', async (code) => {
      const errorOutput = await stderr;
      if (!this.child.killed)
        onViolation(`A client process exited unexpectedly, with code ${code}.\n${errorOutput}`);
      else process.stderr.write(errorOutput);
      for (const resolve of this.pendingCalls.values()) resolve(KILLED);
    });
  }

  send(call: Call): Promise<Result> {
    if (!this.child.connected) return Promise.resolve(KILLED);
    return new Promise((resolve) => {
      this.pendingCalls.set(++this.lastCallId, resolve);
      this.child.send({ callId: this.lastCallId, call }, () => {});
    });
  }

  async kill(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.closed;
  }
}
