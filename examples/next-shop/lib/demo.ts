import type { OrderOnceEvent } from 'orderonce';
import type { ScopedRequest } from 'orderonce/next';
import type { Fault, FaultProxy } from 'orderonce/testing';

/** One visitor's switches, and the events of their latest write. */
interface Panel {
  switches: { commit: boolean; crash: boolean };
  events: OrderOnceEvent[];
  isCardDeclined?: boolean;
}

interface Demo {
  proxy: FaultProxy;
  panels: Map<string, Panel>;
  queue: Promise<unknown>;
  /** The write that is running, and its visitor's panel. */
  activeWrite?: { requestId: string; panel: Panel };
}

/** Exists only under demo-server.mjs, on the embedded database. */
export const getDemo = (): Demo | undefined => (globalThis as { demo?: Demo }).demo;

export function getPanel(visitor: string | undefined): Panel | undefined {
  const panels = getDemo()?.panels;
  if (!panels || !visitor) return undefined;
  if (!panels.has(visitor)) panels.set(visitor, { switches: { commit: false, crash: false }, events: [] });
  return panels.get(visitor);
}

/**
 * Runs a write under its visitor's switches. The proxy cannot attribute a statement to a visitor, so
 * the demo serializes writes, as the embedded database does anyway.
 */
export async function runWithDemoFaults<Result>(
  { requestId, scope }: ScopedRequest,
  write: () => Promise<Result>,
): Promise<Result> {
  const state = getDemo();
  const panel = getPanel(scope.replace(/^staff:/, ''));
  if (!state || !panel) return write();
  const result = state.queue.then(async () => {
    const fault = panel.switches.commit ? dropCommitResponse(state.proxy) : undefined;
    panel.events = [];
    panel.isCardDeclined = false;
    state.activeWrite = { requestId, panel };
    try {
      return await write();
    } finally {
      state.activeWrite = undefined;
      state.proxy.restore();
      if (fault?.fired) panel.switches.commit = false;
    }
  });
  state.queue = result.catch(() => {});
  return result;
}

function dropCommitResponse(proxy: FaultProxy): Fault {
  // Reads end in a COMMIT too, so wait for a connection that has written.
  const writerConnections = new Set<number>();
  return proxy.inject({
    when: 'after',
    match({ sql, connection }) {
      if (/\bINSERT\b/i.test(sql)) writerConnections.add(connection);
      return sql === 'COMMIT' && writerConnections.has(connection);
    },
  });
}

function getPanelByRequest(requestId: string | undefined): Panel | undefined {
  const activeWrite = getDemo()?.activeWrite;
  return activeWrite?.requestId === requestId ? activeWrite?.panel : undefined;
}

/** Fails a checkout after the card is charged and before the shop has recorded the charge. */
export function crashIfSwitchedOn(requestId: string): void {
  const switches = getPanelByRequest(requestId)?.switches;
  if (!switches?.crash) return;
  switches.crash = false;
  throw new Error('The crash switch failed the checkout after the charge.');
}

export function recordDecline(requestId: string): void {
  const panel = getPanelByRequest(requestId);
  if (panel) panel.isCardDeclined = true;
}

export function recordEvent(event: OrderOnceEvent): void {
  // Omits orderonce's internal operations between a workflow's steps.
  if (!event.operation.startsWith('once.')) getPanelByRequest(event.requestId)?.events.push(event);
}
