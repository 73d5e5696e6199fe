import { hash } from 'node:crypto';
import type { EventEmitter } from 'node:events';
import { performance } from 'node:perf_hooks';

/** The members of pg's `Connection` that manage prepared statements. */
export interface PreparingConnection extends EventEmitter {
  parsedStatements: Record<string, string>;
  close(statement: { type: 'S'; name: string }): void;
}

/** Shared by the connections of a pool. */
export interface PoolState {
  /** Whether the latest transaction ran on the backend that its connection had logged in to. A pooler's does not. */
  isDirect: boolean;
  /** The server's prepared statements differed from the cache, as after DISCARD ALL. */
  hasLostStatements: boolean;
}

export const PREPARED_NAME_PATTERN = /"orderonce_\w+"/;

const MAX_STATEMENTS = 64;
/** A plan made for a small table scans it, and PostgreSQL would keep that plan until the next ANALYZE. */
const PLAN_LIFETIME_MS = 5000;

/** The statements of ours that one connection has prepared, so that the server parses and plans each once. */
export class PreparedStatements {
  private readonly names = new Map<string, string>();
  private lastResetAt = 0;

  constructor(
    private readonly connection: PreparingConnection,
    private readonly poolState: PoolState,
  ) {
    connection.on('errorMessage', ({ message }: Error) => {
      if (PREPARED_NAME_PATTERN.test(message)) poolState.hasLostStatements = true;
    });
  }

  /** Returns the name to prepare `sql` under, if any. It is a hash of `sql`, so it cannot refer to another statement. */
  getStatementName(sql: string): string | undefined {
    const { names, poolState } = this;
    if (!poolState.isDirect || poolState.hasLostStatements) return undefined;
    if (performance.now() - this.lastResetAt > PLAN_LIFETIME_MS) this.closeAll();
    if (!names.has(sql) && names.size < MAX_STATEMENTS)
      names.set(sql, `orderonce_${hash('sha256', sql).slice(0, 32)}`);
    return names.get(sql);
  }

  private closeAll(): void {
    for (const name of this.names.values()) {
      this.connection.close({ type: 'S', name });
      delete this.connection.parsedStatements[name];
    }
    this.names.clear();
    this.lastResetAt = performance.now();
  }
}
